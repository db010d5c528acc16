FROM node:22-bookworm-slim AS build
WORKDIR /opt/davit
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
COPY web web
RUN npm run build && npm prune --omit=dev --ignore-scripts
COPY deploy deploy
COPY LICENSE ./
RUN chmod -R a+rX .

FROM node:22-bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates git \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/davit/package.json /opt/davit/LICENSE /opt/davit/
COPY --from=build /opt/davit/node_modules /opt/davit/node_modules
COPY --from=build /opt/davit/deploy /opt/davit/deploy
COPY --from=build /opt/davit/dist /opt/davit/dist
RUN ln -s /opt/davit/dist/davit.cjs /usr/local/bin/davit
# Everything that Davit writes goes under /tmp, so the rest can be read-only.
ENV HOME=/tmp
# Where Operator SDK's images keep watches.yaml and its charts.
WORKDIR /opt/helm
USER 65532:65532
ENTRYPOINT ["davit"]
CMD ["controller"]
