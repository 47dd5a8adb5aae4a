namespace cpp krpc_bench

struct ThriftPlace {
  1: double latitude
  2: double longitude
  3: string city
}

struct ThriftItem {
  1: i64 id
  2: string name
  3: double price
  4: i32 quantity
  5: ThriftPlace place
  6: list<string> tags
}

struct ThriftRecord {
  1: binary data
  2: i64 id
  3: string owner
  4: list<ThriftItem> items
}

service ThriftBench {
  binary Echo(1: binary data)
  ThriftRecord EchoRecord(1: ThriftRecord record)
  binary Put(1: binary data)
  binary Get()
}
