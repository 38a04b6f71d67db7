# One member on the loopback address, which looks for no other and reports to no one.
hazelcast:
  cluster-name: bench
  network:
    interfaces: { enabled: true, interfaces: [127.0.0.1] }
    port: { port: 0 }
    rest-api: { enabled: false }
    join:
      auto-detection: { enabled: false }
      multicast: { enabled: false }
      tcp-ip: { enabled: false }
  properties:
    hazelcast.local.localAddress: 127.0.0.1
    hazelcast.socket.bind.any: false
    hazelcast.phone.home.enabled: false
    hazelcast.discovery.enabled: false
    hazelcast.logging.type: log4j2
