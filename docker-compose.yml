# The demo. `docker compose up` prints a link that signs in to its page.
services:
  demo:
    build:
      context: .
      dockerfile: docker/Dockerfile
    image: sortline
    init: true
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      SORTLINE_TOKEN: ${SORTLINE_TOKEN:-}
    logging:
      options:
        max-size: 10m
