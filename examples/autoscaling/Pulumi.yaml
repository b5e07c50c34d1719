name: autoscaling
description: Workers whose number CKS's autoscaler decides
runtime: nodejs
main: index.ts
