name: separate-pool
description: A cluster whose workers are a NodePool of their own
runtime: nodejs
main: index.ts
