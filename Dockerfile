# branchflip with clang and AFL++:
#   docker build -t branchflip .
#   docker run --rm -v "$PWD:/work" -u "$(id -u):$(id -g)" branchflip demo
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make install PREFIX=/out

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends afl++ ca-certificates clang cmake g++ git libclang-rt-dev llvm make python3 zip \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 fuzzer \
    && install -d -o fuzzer /work
COPY --from=build /out /usr/local
USER 1000
WORKDIR /work
ENTRYPOINT ["branchflip"]
CMD ["--help"]
