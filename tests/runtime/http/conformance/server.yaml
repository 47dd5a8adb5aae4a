features:
  versions: [HTTP_VERSION_1, HTTP_VERSION_2]
  protocols: [PROTOCOL_CONNECT, PROTOCOL_GRPC]
  codecs: [CODEC_PROTO, CODEC_JSON]
  compressions: [COMPRESSION_IDENTITY, COMPRESSION_GZIP]
  supportsTlsClientCerts: true
  supportsConnectGet: false
excludeCases:
  - {protocol: PROTOCOL_GRPC, codec: CODEC_JSON}
  - {protocol: PROTOCOL_CONNECT, streamType: STREAM_TYPE_CLIENT_STREAM}
  - {protocol: PROTOCOL_CONNECT, streamType: STREAM_TYPE_SERVER_STREAM}
  - {protocol: PROTOCOL_CONNECT, streamType: STREAM_TYPE_HALF_DUPLEX_BIDI_STREAM}
  - {protocol: PROTOCOL_CONNECT, streamType: STREAM_TYPE_FULL_DUPLEX_BIDI_STREAM}
