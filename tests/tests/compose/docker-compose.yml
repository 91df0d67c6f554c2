# What the tests add to the real file.

# The name of a container that is absent is not asked for outside the stack.
x-offline: &offline { dns: [127.0.0.1] }

services:
  init:
    build: { network: host }
  relay: *offline
  relay-ingress: *offline
  trust: *offline
  session: *offline
  doorkeep: *offline
  console: *offline
  jaeger: { profiles: [absent] }
