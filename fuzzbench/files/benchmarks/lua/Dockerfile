FROM gcr.io/oss-fuzz-base/base-builder@sha256:87ca1e9e19235e731fac8de8d1892ebe8d55caf18e7aa131346fc582a2034fdd
RUN apt-get update && apt-get install -y curl

RUN curl -fsSL https://www.lua.org/ftp/lua-5.4.4.tar.gz -o /tmp/lua.tar.gz && \
    echo '164c7849653b80ae67bec4b7473b884bf5cc8d2dca05653475ec2ed27b9ebf61  /tmp/lua.tar.gz' | sha256sum -c && \
    mkdir $SRC/lua && tar -xf /tmp/lua.tar.gz -C $SRC/lua --strip-components 1

WORKDIR $SRC/lua
COPY build.sh harness.c libraries.c $SRC/
COPY seeds $SRC/seeds
