FROM gcr.io/oss-fuzz-base/base-builder
RUN apt-get update && apt-get install -y zip
RUN git clone --depth 1 https://github.com/leethomason/tinyxml2.git
WORKDIR $SRC/tinyxml2
COPY build.sh parse_fuzzer.* $SRC/
COPY seeds $SRC/seeds
