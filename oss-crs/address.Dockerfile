# The project's own image, set to make its AddressSanitizer build.
ARG target_base_image
FROM ${target_base_image}
COPY --from=libcrs . /opt/libCRS
RUN /opt/libCRS/install.sh --cli
COPY oss-crs/compile.sh /usr/local/bin/branchflip-compile
CMD ["branchflip-compile", "address"]
