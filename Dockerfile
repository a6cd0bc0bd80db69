# The runtime's C library must be at least as new as the builder's: keep both on one Debian release.
ARG BUILDER_IMAGE=docker.io/library/rust:1.95-bookworm
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12:nonroot

FROM ${BUILDER_IMAGE} AS builder
# `dev` builds sooner and runs slower.
ARG PROFILE=release
WORKDIR /src
COPY . .
RUN cargo install --locked --path crates/cli --profile "${PROFILE}" --root /out

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="capi-label-sync" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=builder /out/bin/capi-label-sync /capi-label-sync
COPY LICENSE /LICENSE
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/capi-label-sync"]
CMD ["run"]
