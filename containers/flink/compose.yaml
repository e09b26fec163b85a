# A Flink cluster of one node, with a pool of ocrpairs workers. See docs/clusters.md.
# /data is the host's $DATA in every container that reads papers or writes pairs.
name: ocrpairs

x-flink: &flink
  image: flink:2.2.1-java17
  restart: unless-stopped
  environment:
    # The restart counter resets after an hour without a failure. After the start-up time, a
    # restart with no free slot would fail at once instead of waiting. A year overflows.
    FLINK_PROPERTIES: |
      jobmanager.rpc.address: jobmanager
      taskmanager.numberOfTaskSlots: ${SLOTS:-2}
      taskmanager.memory.process.size: 2g
      taskmanager.memory.jvm-metaspace.size: 512m
      restart-strategy.type: exponential-delay
      restart-strategy.exponential-delay.initial-backoff: 5 s
      restart-strategy.exponential-delay.attempts-before-reset-backoff: 10
      resourcemanager.standalone.start-up-time: 200 d

x-ocrpairs: &ocrpairs
  image: ocrpairs-worker
  init: true
  user: ${RUN_AS:-1000:1000}
  environment:
    USER: ocrpairs  # A user name for a UID that is not in the image's /etc/passwd.
    HOME: /tmp
    # Bucket credentials, passed through if they are set in your shell.
    GOOGLE_APPLICATION_CREDENTIALS: ${GOOGLE_APPLICATION_CREDENTIALS:+/run/google.json}
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_DEFAULT_REGION:
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - ${DATA:?set DATA to the directory for papers and datasets}:/data
    - ${GOOGLE_APPLICATION_CREDENTIALS:-/dev/null}:/run/google.json:ro

services:
  jobmanager:
    <<: *flink
    command: jobmanager
    ports:
      # Flink runs any code that it is sent, so only this machine may reach it.
      - 127.0.0.1:8081:8081

  # A task manager and its workers call each other on localhost. This container holds their
  # network namespace, because a container that restarts gets a new one.
  node:
    <<: *flink
    init: true
    entrypoint: [sleep, infinity]

  taskmanager:
    <<: *flink
    command: taskmanager
    network_mode: service:node
    depends_on: [jobmanager]
    volumes:
      - artifacts:/tmp/beam-artifact-staging

  workers:
    <<: *ocrpairs
    build:
      context: ../..
      dockerfile: containers/worker/Dockerfile
    command: --worker_pool
    network_mode: service:node
    restart: unless-stopped
    # The job fails if the runner connects before the worker pool is listening.
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/50000"]
      interval: 5s
      start_period: 2m

  jobserver:
    image: apache/beam_flink_job_server:2.79.0-flink2.2
    restart: unless-stopped
    environment:
      JDK_JAVA_OPTIONS: >-
        --add-opens=java.base/java.lang=ALL-UNNAMED
        --add-opens=java.base/java.nio=ALL-UNNAMED
        --add-opens=java.base/java.util=ALL-UNNAMED
    command:
      - --flink-master=jobmanager:8081
      - --job-host=jobserver
      - --artifacts-dir=/tmp/beam-artifact-staging
    depends_on: [jobmanager]
    volumes:
      - artifacts:/tmp/beam-artifact-staging

  build:
    <<: *ocrpairs
    profiles: [job]
    pull_policy: never
    depends_on:
      jobserver: {condition: service_started}
      taskmanager: {condition: service_started}
      workers: {condition: service_healthy}
    working_dir: /data
    # Compose appends your arguments, and inputs must precede Beam's options.
    entrypoint:
      - sh
      - -c
      - >-
        exec ocrpairs build "$$@" --runner=FlinkRunner --flink_master=jobmanager:8081
        --job_endpoint=jobserver:8099 --artifact_endpoint=jobserver:8098
        --environment_type=EXTERNAL --environment_config=localhost:50000
        --parallelism=${SLOTS:-2}
      - sh

volumes:
  artifacts:
