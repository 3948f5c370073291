ARG BASE=python:3.14-slim-trixie

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
# pyjpegls, which highdicom needs, has no wheel for this Python. The compiler stays in this stage.
# hadolint ignore=DL3008
RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*
COPY docker/requirements.txt docker/build-requirements.txt ./
# Behind a proxy that signs its own certificates, pass its bundle: --secret id=cacert,src=FILE
RUN --mount=type=secret,id=cacert \
    if [ -s /run/secrets/cacert ]; then export PIP_CERT=/run/secrets/cacert; fi \
    && python -m venv /opt/build \
    && python -m venv --without-pip /opt/epiloc \
    && /opt/build/bin/pip install --require-hashes -r build-requirements.txt \
    && /opt/build/bin/pip --python /opt/epiloc install --require-hashes -r requirements.txt \
    && find /opt/epiloc -type d -name tests -prune -exec rm -r {} +
COPY pyproject.toml README.md LICENSE NOTICE ./
COPY bids_epiloc bids_epiloc
RUN /opt/build/bin/hatchling build -t wheel \
    && /opt/build/bin/pip --python /opt/epiloc install --no-deps --no-index dist/*.whl

# The children's templates. With TEMPLATES=skip, bind a TemplateFlow folder at /opt/templateflow when you need them.
ARG TEMPLATES=fetch
RUN --mount=type=secret,id=cacert \
    if [ -s /run/secrets/cacert ]; then export REQUESTS_CA_BUNDLE=/run/secrets/cacert; fi \
    && mkdir /opt/templateflow \
    && if [ "$TEMPLATES" != skip ]; then TEMPLATEFLOW_HOME=/opt/templateflow /opt/epiloc/bin/epiloc templates; fi \
    && find /opt/templateflow -type f -empty -delete \
    && chmod -R a+rX /opt/epiloc /opt/templateflow

FROM ${BASE}
ARG VERSION=unreleased
ARG REVISION=unknown
LABEL org.opencontainers.image.title="bids_epiloc" \
      org.opencontainers.image.description="Looks for the epileptic focus in resting-state fMRI. Research software." \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}" \
      org.opencontainers.image.licenses="Apache-2.0 AND CC-BY-SA-4.0 AND BSD-2-Clause AND MIT AND ISC"
COPY --from=build /opt/epiloc /opt/epiloc
COPY --from=build /opt/templateflow /opt/templateflow
ENV PATH=/opt/epiloc/bin:$PATH TEMPLATEFLOW_HOME=/opt/templateflow PYTHONNOUSERSITE=1 PYTHONDONTWRITEBYTECODE=1
USER 1000:1000
ENTRYPOINT ["bids-epiloc"]
CMD ["--help"]
