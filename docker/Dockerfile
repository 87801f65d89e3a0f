FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY hardware hardware
COPY service service
COPY training training
RUN python3 -m venv /opt/sortline && /opt/sortline/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim-bookworm
COPY --from=build /opt/sortline /opt/sortline
RUN useradd --create-home --uid 1000 --groups dialout,video sortline
ENV PATH=/opt/sortline/bin:$PATH
USER sortline
WORKDIR /home/sortline
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python3", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/healthz', timeout=3)"]
ENTRYPOINT ["sortline"]
CMD ["demo", "--host", "0.0.0.0", "--port", "8000"]
