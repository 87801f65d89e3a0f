# `docker compose up` runs the demo, and prints a link that signs in to its page.
# docs/deployment.md describes the other services.
name: sortline

x-cpu: &cpu
  build: { context: ., dockerfile: docker/Dockerfile, target: cpu }
  image: sortline:${SORTLINE_VERSION:-latest}

x-torch: &torch
  build: { context: ., dockerfile: docker/Dockerfile, target: torch }
  image: sortline-torch:${SORTLINE_VERSION:-latest}
  shm_size: 2gb # training's workers hand their pictures over there

x-gpu: &gpu
  deploy:
    resources:
      reservations:
        devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

x-service: &service
  init: true
  environment:
    SORTLINE_TOKEN: ${SORTLINE_TOKEN:-}
    SORTLINE_HEALTH: ${SORTLINE_HEALTH:-http://127.0.0.1:8000/healthz}
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: { driver: json-file, options: { max-size: 10m, max-file: "5" } }

x-line: &line
  command: [serve, --config, /line/line.toml]
  restart: unless-stopped
  stop_grace_period: 30s
  ulimits: { nice: 30 } # lets the line go before the page and its retraining
  network_mode: host # GigE cameras are found by broadcast, and a PLC is known by its own address
  group_add: ["${DIALOUT_GID:-20}", "${CAMERA_GID:-46}"]
  volumes:
    - ${SORTLINE_FOLDER:-./line}:/line # line.toml and the data folder
    - ${CAMERA_FOLDER:-/opt/camera}:${CAMERA_FOLDER:-/opt/camera}:ro # the maker's GenTL producer
    - /dev:/host/dev:ro # the folder and not the device, so that a replugged port appears again
    - /dev/bus/usb:/dev/bus/usb
  device_cgroup_rules: ["c 4:* rw", "c 166:* rw", "c 188:* rw", "c 189:* rw"] # ttyS, ttyACM, ttyUSB, USB

services:
  demo:
    <<: [*cpu, *service]
    ports: ["127.0.0.1:8000:8000"]

  line:
    <<: [*cpu, *service, *line]
    profiles: [line]

  line-gpu:
    <<: [*torch, *gpu, *service, *line]
    profiles: [gpu]

  train:
    <<: [*torch, *service]
    profiles: [train]
    network_mode: none
    healthcheck: { disable: true }
    working_dir: /line
    volumes: ["${SORTLINE_FOLDER:-./line}:/line"]
    command: [train, --help]
