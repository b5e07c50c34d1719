name: ha-etcd
description: Three control nodes and three dedicated etcd nodes, on CloudStack 4.21 or later
runtime: nodejs
main: index.ts
