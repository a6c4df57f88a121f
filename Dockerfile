FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json tsconfig.json ./
COPY src src
COPY scripts scripts
RUN npm ci && npm prune --omit=dev --ignore-scripts

# Jobs run their commands in this image. Build on it to add the compilers and tools that yours need.
FROM node:24-bookworm-slim
RUN apt-get update \
  && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git procps \
  && rm -rf /var/lib/apt/lists/* \
  && install --directory --owner node --group node /data /workspaces
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
# `demo` and `init --template` copy an example.
COPY examples /app/examples
COPY job.schema.json /app/
RUN chmod +x /app/dist/cli/main.js && ln -s /app/dist/cli/main.js /usr/local/bin/longhaul
USER node
ENV LONGHAUL_HOME=/data
WORKDIR /data
EXPOSE 2024
ENTRYPOINT ["longhaul"]
CMD ["serve", "--host", "0.0.0.0"]
