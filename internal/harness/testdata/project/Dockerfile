FROM gcr.io/oss-fuzz-base/base-builder
RUN git clone https://example.com/words.git
WORKDIR words
COPY build.sh *_fuzzer.c $SRC/
