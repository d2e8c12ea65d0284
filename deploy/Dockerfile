# Two images, built from the checkout's root:
#
#   docker build -f deploy/Dockerfile --target hone -t hone:0.2.0 .                # the server and builders
#   docker build -f deploy/Dockerfile --target hone-agent -t hone-agent:0.2.0 .    # agents, with no LLVM
FROM debian:12-slim AS packages
COPY . /source
RUN /source/scripts/package

FROM debian:12-slim AS hone-agent
RUN --mount=from=packages,source=/source/build/packages,target=/packages \
    apt-get update && apt-get install --yes --no-install-recommends /packages/hone-agent_*.deb && \
    rm -r /var/lib/apt/lists && \
    useradd --uid 10001 --home-dir /var/lib/hone --create-home hone
USER 10001
WORKDIR /var/lib/hone
ENTRYPOINT ["hone-agent"]

FROM hone-agent AS hone
USER root
RUN --mount=from=packages,source=/source/build/packages,target=/packages \
    apt-get update && apt-get install --yes --no-install-recommends /packages/hone_*.deb && \
    rm -r /var/lib/apt/lists
USER 10001
ENTRYPOINT ["hone"]
