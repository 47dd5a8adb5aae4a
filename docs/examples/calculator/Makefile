CXXFLAGS += -std=c++20 $(shell pkg-config --cflags krpc)
LDLIBS += $(shell pkg-config --libs krpc)
PLUGIN := $(shell pkg-config --variable=plugin krpc)
PROTO_INCLUDE := $(shell pkg-config --variable=protoincludedir krpc)
GENERATED := calculator.pb.cc calculator.service.cc calculator.proxy.cc

calculator: calculator.cc $(GENERATED)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

%.pb.cc %.service.cc %.proxy.cc: %.proto
	protoc --plugin=$(PLUGIN) --cpp_out=. --krpc_out=. -I. -I$(PROTO_INCLUDE) $<
