FROM python:3.12-slim AS build
WORKDIR /source
COPY . .
# As constraints, the pins apply without bringing in the development tools.
RUN python -m venv /opt/skillrelay \
    && /opt/skillrelay/bin/pip install --no-cache-dir --constraint requirements.txt .

FROM python:3.12-slim
# git installs packages, Graphviz draws graphs, and tini reaps what MCP servers leave behind.
RUN apt-get update \
    && apt-get install -y --no-install-recommends git graphviz fonts-dejavu-core tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /tmp --no-create-home skillrelay \
    && install -d -o skillrelay /skillrelay
COPY --from=build /opt/skillrelay /opt/skillrelay
ENV PATH=/opt/skillrelay/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
USER 10001
WORKDIR /skillrelay
EXPOSE 3000
ENTRYPOINT ["tini", "--", "skillrelay"]
CMD ["serve", "--host", "0.0.0.0", "--port", "3000"]
