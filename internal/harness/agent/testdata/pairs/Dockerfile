FROM gcr.io/oss-fuzz-base/base-builder
RUN git clone --depth 1 https://example.org/pairs.git pairs
WORKDIR pairs
COPY build.sh *.c $SRC/
