FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/facemetry UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy UV_PYTHON_DOWNLOADS=never
WORKDIR /src
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --no-editable
# The demo runs every kernel, which compiles them, and fails the build if the service does not work.
RUN NUMBA_CACHE_DIR=/opt/kernels /opt/facemetry/bin/facemetry demo && chmod -R a+rX /opt/kernels

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --no-create-home facemetry && install -d -o facemetry -g facemetry -m 700 /data
COPY --from=build /opt /opt
ENV PATH=/opt/facemetry/bin:$PATH FACEMETRY_DATA_DIR=/data NUMBA_CACHE_DIR=/tmp/kernels
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
# numba reads its cache only from a folder that it can write to.
ENTRYPOINT ["sh", "-c", "cp -r /opt/kernels /tmp/ && exec facemetry \"$@\"", "facemetry"]
CMD ["serve", "--host", "0.0.0.0"]
