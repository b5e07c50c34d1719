name: canary
description: A resize that stops after one worker until it is told to go on
runtime: nodejs
main: index.ts
