name: opensearch
description: Workers whose OpenSearch shards are moved away before a restart or a removal
runtime: nodejs
main: index.ts
