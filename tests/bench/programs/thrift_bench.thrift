namespace cpp krpc_bench

service ThriftBench {
  binary Echo(1: binary data)
  binary Put(1: binary data)
}
