package krpc.fe;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Message;
import com.google.protobuf.Parser;
import java.util.function.UnaryOperator;
import krpc.catalog.proto.CatalogHandlePB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB;
import krpc.catalog.proto.GetPartialCatalogObjectResponsePB;
import krpc.catalog.proto.NativeFetchRequestPB;
import krpc.catalog.proto.NativeOpenRequestPB;
import krpc.catalog.proto.NothingPB;

/**
 * Java's way into C++. A host registers these natives with its own code. Only a plain JVM, which
 * finds them unbound, loads libfesupport.so from {@code java.library.path}: in a host, that would
 * be a second copy of the code, with none of the host's clients. Any thread may call any method.
 */
public final class FeSupport {
  private FeSupport() {}

  /** Makes a client of the catalog at "host:port", for a JVM that has no host to lend it one. */
  public static CatalogHandlePB openCatalog(String address) {
    return call(
        FeSupport::NativeOpenCatalog,
        NativeOpenRequestPB.newBuilder().setAddress(address).build(),
        CatalogHandlePB.parser());
  }

  public static void closeCatalog(CatalogHandlePB catalog) {
    call(FeSupport::NativeCloseCatalog, catalog, NothingPB.parser());
  }

  /** Blocks for the call and its retries. A failure is in the answer's status. */
  public static GetPartialCatalogObjectResponsePB getPartialCatalogObject(
      CatalogHandlePB catalog, GetPartialCatalogObjectRequestPB request) {
    return call(
        FeSupport::NativeGetPartialCatalogObject,
        NativeFetchRequestPB.newBuilder().setCatalog(catalog).setRequest(request).build(),
        GetPartialCatalogObjectResponsePB.parser());
  }

  private static <T> T call(UnaryOperator<byte[]> method, Message request, Parser<T> parser) {
    byte[] response;
    try {
      response = method.apply(request.toByteArray());
    } catch (UnsatisfiedLinkError unbound) {
      System.loadLibrary("fesupport");
      response = method.apply(request.toByteArray());
    }
    try {
      return parser.parseFrom(response);
    } catch (InvalidProtocolBufferException e) {
      throw new IllegalStateException("the jar and the native code are of different builds", e);
    }
  }

  private static native byte[] NativeOpenCatalog(byte[] request);

  private static native byte[] NativeCloseCatalog(byte[] request);

  private static native byte[] NativeGetPartialCatalogObject(byte[] request);
}
