# Any Debian or Ubuntu with Python 3.11 or later in its archive, or any image that has that Python and venv.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS runtime
RUN command -v python3 || { \
      apt-get update \
      && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates python3 \
      && rm -rf /var/lib/apt/lists/* /var/cache/apt/*; \
    }

FROM runtime AS build
# Distributions that no process in a pod imports. The first line serves only the Kubernetes client's asyncio twin,
# and the second only `assess --html`.
ARG LEAVE_OUT="\
  aiohappyeyeballs aiohttp aiohttp-retry aiosignal attrs frozenlist multidict propcache yarl \
  contourpy cycler fonttools kiwisolver matplotlib packaging pillow pyparsing \
"
# aws, azure or google, for `collect` to sign in to a managed Prometheus.
ARG EXTRAS=""
RUN python3 -m ensurepip --version || { \
      apt-get update \
      && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends python3-venv; \
    }
RUN python3 -m venv /opt/pip && python3 -m venv --without-pip /opt/pressure-extender
COPY . /source
# Wheels only, so that no architecture needs a compiler. Both secrets are optional and serve a private index.
RUN --mount=type=secret,id=pip.conf,target=/etc/pip.conf \
    --mount=type=secret,id=ca-bundle \
    if [ -s /run/secrets/ca-bundle ]; then export PIP_CERT=/run/secrets/ca-bundle; fi \
    && pip="/opt/pip/bin/pip --python /opt/pressure-extender/bin/python" \
    && $pip install --no-cache-dir --no-compile --only-binary :all: --constraint /source/constraints.txt "/source${EXTRAS:+[$EXTRAS]}" \
    && $pip uninstall --yes $LEAVE_OUT
# Never imported: tests, type stubs, and the Kubernetes client's asyncio twin and generated API.
RUN cd /opt/pressure-extender/lib/python3*/site-packages \
    && find . '(' -name tests -o -name '*.pyi' ')' -prune -exec rm -r {} + \
    && rm -r kubernetes/aio \
    && find kubernetes/client/api kubernetes/client/models -name '*.py' ! -name __init__.py -delete

FROM runtime AS trimmed
# What only installs packages or boots a machine. dpkg's own list stays true, for scanners.
RUN if command -v dpkg; then \
      dpkg --purge --force-depends --force-remove-essential --force-remove-protected \
        apt libapt-pkg6.0 gpgv libgnutls30 libp11-kit0 libunistring2 e2fsprogs libext2fs2 mount util-linux \
        util-linux-extra login passwd bash perl-base \
      && rm -rf /usr/lib/*/gconv /usr/share/man /usr/share/zoneinfo/right /var/cache/* /var/log/* \
        /usr/lib/python3*/pydoc_data /usr/lib/python3*/test /var/lib/dpkg/info/*.symbols /var/lib/dpkg/info/*.templates; \
    fi
COPY --from=build /opt/pressure-extender /opt/pressure-extender
# The root is read-only in a pod, so this leaves the bytecode of what is imported. It also fails the build
# if too much was removed: the help imports every command.
RUN env -u PYTHONDONTWRITEBYTECODE /opt/pressure-extender/bin/python -c \
      'import gunicorn.workers.gthread, kubernetes, extender.cli; kubernetes.client.Configuration(); extender.cli.main(["--help"])'

# One layer, since a file that a later layer deletes would still be pulled.
FROM scratch
LABEL org.opencontainers.image.title=pressure-extender org.opencontainers.image.licenses=Apache-2.0
COPY --from=trimmed / /
# The arrays are small, and OpenBLAS would start a thread for each CPU of the node.
ENV PATH=/opt/pressure-extender/bin:/usr/local/bin:/usr/bin:/bin OPENBLAS_NUM_THREADS=1
# Not the customary 65532: in the host's PID namespace, the agent could signal other pods of its own user.
USER 61427:61427
ENTRYPOINT ["pressure-extender"]
CMD ["--help"]
