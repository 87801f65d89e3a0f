# Two targets: cpu, the default, and torch, for a GPU and for training.
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY hardware hardware
COPY service service
COPY training training
RUN python3 -m venv /opt/sortline && /opt/sortline/bin/pip install --no-cache-dir -c constraints.txt .

FROM build AS build-torch
RUN /opt/sortline/bin/pip install --no-cache-dir -c constraints.txt ".[train]"

# The line runs OpenVINO's own format on the CPU, and needs neither its other devices nor its converters.
FROM build AS build-cpu
RUN cd /opt/sortline/lib/python3.11/site-packages \
    && find openvino/libs -regextype egrep \
        -regex '.*(_(gpu|npu)_.*|_(gguf|jax|onnx|paddle|pytorch|tensorflow).*_?frontend.*|cache.json)' -delete \
    && rm -r openvino/include pip setuptools && find numpy -type d -name tests -prune -exec rm -r {} +

FROM python:3.11-slim-bookworm AS base
RUN useradd --create-home --uid 1000 --groups dialout,video,plugdev sortline
ENV PATH=/opt/sortline/bin:$PATH SORTLINE_HEALTH=http://127.0.0.1:8000/healthz
USER sortline
WORKDIR /home/sortline
EXPOSE 8000
# It asks this container itself, so it need not know who signed the certificate.
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python3", "-c", "import os, ssl, urllib.request as r; r.build_opener(r.ProxyHandler({}), r.HTTPSHandler(context=ssl._create_unverified_context())).open(os.environ['SORTLINE_HEALTH'], timeout=3)"]
ENTRYPOINT ["sortline"]
CMD ["demo", "--host", "0.0.0.0", "--port", "8000"]

FROM base AS torch
COPY --from=build-torch /opt/sortline /opt/sortline

FROM base AS cpu
COPY --from=build-cpu /opt/sortline /opt/sortline
