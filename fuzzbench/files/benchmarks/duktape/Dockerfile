FROM gcr.io/oss-fuzz-base/base-builder@sha256:87ca1e9e19235e731fac8de8d1892ebe8d55caf18e7aa131346fc582a2034fdd
RUN apt-get update && apt-get install -y curl xz-utils

RUN curl -fsSL https://duktape.org/duktape-2.7.0.tar.xz -o /tmp/duktape.tar.xz && \
    echo '90f8d2fa8b5567c6899830ddef2c03f3c27960b11aca222fa17aa7ac613c2890  /tmp/duktape.tar.xz' | sha256sum -c && \
    mkdir $SRC/duktape && tar -xf /tmp/duktape.tar.xz -C $SRC/duktape --strip-components 1

WORKDIR $SRC/duktape
COPY build.sh harness.c $SRC/
COPY seeds $SRC/seeds
