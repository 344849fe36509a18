FROM gcr.io/oss-fuzz-base/base-builder@sha256:87ca1e9e19235e731fac8de8d1892ebe8d55caf18e7aa131346fc582a2034fdd
RUN apt-get update && apt-get install -y git make tcl

RUN git clone --depth 1 --branch version-3.40.1 https://github.com/sqlite/sqlite $SRC/sqlite
# Made here, with the ordinary compiler, so that every build has the same text.
RUN cd $SRC/sqlite && env -u CFLAGS -u CXXFLAGS ./configure && make sqlite3.c

WORKDIR $SRC/sqlite
COPY build.sh harness.c memory_files.c $SRC/
COPY seeds $SRC/seeds
