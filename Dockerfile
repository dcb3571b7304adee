# Any image with Node 20.19 or later, npm and a shell.
ARG BASE_IMAGE=node:24-bookworm-slim
# better-sqlite3 downloads its binary. Where it cannot, name an image with the same Node and C library and a compiler,
# such as node:24-bookworm.
ARG BUILD_IMAGE=${BASE_IMAGE}

FROM ${BUILD_IMAGE} AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build

FROM ${BUILD_IMAGE} AS dependencies
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --omit=dev --ignore-scripts \
  && npm rebuild better-sqlite3 \
  && cd node_modules/better-sqlite3 \
  && rm -rf deps src build/Release/obj build/Release/obj.target build/Release/sqlite3.a

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="touba-otel" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=dependencies /build/node_modules /opt/touba-otel/node_modules
COPY --from=build /build/package.json /build/LICENSE /opt/touba-otel/
COPY --from=build /build/mappings /opt/touba-otel/mappings
COPY --from=build /build/schemas /opt/touba-otel/schemas
COPY --from=build /build/dist /opt/touba-otel/dist

# It must run as the journal's owner, whoever that is. So any uid may write to the volume, as to /tmp, and makes a
# private state folder there. The root file system is never written.
RUN chmod -R a+rX /opt/touba-otel \
  && chmod a+x /opt/touba-otel/dist/touba-otel.cjs \
  && ln -s /opt/touba-otel/dist/touba-otel.cjs /usr/local/bin/touba-otel \
  && mkdir -m 1777 /var/lib/touba-otel
VOLUME /var/lib/touba-otel
ENV TOUBA_OTEL_STATE_DIR=/var/lib/touba-otel/state \
  TMPDIR=/var/lib/touba-otel \
  TOUBA_OTEL_LISTEN=0.0.0.0:8792

USER 1000:1000
EXPOSE 8792
HEALTHCHECK --interval=30s --timeout=10s --start-period=10s \
  CMD ["node", "-e", "const port = process.env.TOUBA_OTEL_LISTEN.split(':').pop(); if (port !== 'off') http.get(`http://127.0.0.1:${port}/healthz`, ({ statusCode }) => process.exit(Number(statusCode !== 200)))"]
ENTRYPOINT ["touba-otel"]
CMD ["watch", "/journal"]
