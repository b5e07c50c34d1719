name: workload
description: A Deployment and its disruption budget, in the cluster that the same program makes
runtime: nodejs
main: index.ts
