# The run phase. The gate runs the project's fuzzers here, so the system must match theirs.
ARG base_runner_image=gcr.io/oss-fuzz-base/base-runner

FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# Static, because the runner's glibc can be older than this one.
RUN go generate ./runner/... \
    && go build -trimpath -tags netgo,osusergo -ldflags '-s -w -linkmode external -extldflags -static' -o /branchflip ./cmd/branchflip
# The run phase may have no network, so a first Java build fetches Jazzer now. The runner has a JDK.
RUN apt-get update \
    && apt-get install -y --no-install-recommends default-jdk-headless maven \
    && cd examples/maven && /branchflip init && /branchflip build

FROM node:22-bookworm-slim AS claude
ARG claude_code_version=2
RUN npm install --global --prefix /opt/claude "@anthropic-ai/claude-code@${claude_code_version}" \
    && cp /usr/local/bin/node /opt/claude/bin/

FROM ${base_runner_image}
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git \
    && rm -rf /var/lib/apt/lists/*
COPY --from=libcrs . /opt/libCRS
RUN /opt/libCRS/install.sh --cli
COPY --from=claude /opt/claude /opt/claude
COPY --from=build /branchflip /usr/local/bin/branchflip
COPY --from=build /root/.cache/branchflip /root/.cache/branchflip
ENV PATH="/opt/claude/bin:${PATH}"
CMD ["branchflip", "harness", "crs"]
