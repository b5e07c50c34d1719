name: inline-pools
description: A cluster that declares its own pools, which share one plan
runtime: nodejs
main: index.ts
