package krpc.catalog;

import java.io.IOException;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import krpc.catalog.proto.DataFilePB;
import krpc.common.Common.StatusPB.Code;

/** Finds a table's files. Every query does, so this keeps clear of Hadoop's slower calls. */
public final class FileListing {
  /** Files and folders together. It keeps an answer well within a frame. */
  private static final int MAX_ENTRIES = 100_000;

  private static final int MAX_DEPTH = 16;

  /** These formats keep old versions of their rows beside the current ones. */
  private static final Map<String, String> LOGS =
      Map.of("_delta_log", "Delta Lake", ".hoodie", "Hudi");

  private final List<DataFilePB> files = new ArrayList<>();
  private int room = MAX_ENTRIES;

  private FileListing() {}

  /** The file itself, or those under the folder, except under names that start with _ or a dot. */
  public static List<DataFilePB> of(String location) throws CatalogException {
    FileListing listing = new FileListing();
    try {
      Path path = Path.of(TableFiles.normalize(location).substring("file:".length()));
      for (Path part = path; part.getParent() != null && isPartition(part); ) {
        part = part.getParent();
        refuseLogs(part);
      }
      listing.collect(path, 0);
    } catch (IOException | DirectoryIteratorException | InvalidPathException e) {
      Code code = e instanceof NoSuchFileException ? Code.NOT_FOUND : Code.IO_ERROR;
      throw new CatalogException(
          code,
          "cannot list %s (%s)".formatted(Names.quoted(location), e.getClass().getSimpleName()),
          e);
    }
    listing.files.sort(Comparator.comparing(DataFilePB::getPath));
    return listing.files;
  }

  static boolean isHidden(String name) {
    return name.startsWith("_") || name.startsWith(".");
  }

  private static boolean isPartition(Path folder) {
    return folder.getFileName().toString().contains("=");
  }

  private void collect(Path path, int depth) throws IOException, CatalogException {
    if (room-- < 0 || depth > MAX_DEPTH) {
      throw new IOException(
          "it has over %s files and folders, or over %s levels".formatted(MAX_ENTRIES, MAX_DEPTH));
    }
    if (depth > 0 && !path.toFile().exists()) {
      throw new IOException(
          Names.quoted(path.toString()) + " is a broken link, or its name is not valid text");
    }
    BasicFileAttributes entry = Files.readAttributes(path, BasicFileAttributes.class);
    if (entry.isOther()) {
      throw new IOException(Names.quoted(path.toString()) + " is not a plain file");
    }
    if (path.toString().endsWith(".metadata.json") && path.getParent().endsWith("metadata")) {
      throw refusal(path.getParent().getParent(), "Iceberg");
    }
    if (entry.isRegularFile()) {
      var file = DataFilePB.newBuilder().setPath("file:" + path).setSize(entry.size());
      files.add(file.setModifiedMs(entry.lastModifiedTime().toMillis()).build());
      return;
    }
    refuseLogs(path);
    try (DirectoryStream<Path> children =
        Files.newDirectoryStream(path, child -> !isHidden(child.getFileName().toString()))) {
      for (Path child : children) {
        collect(child, depth + 1);
      }
    }
  }

  private static void refuseLogs(Path folder) throws CatalogException {
    for (Map.Entry<String, String> log : LOGS.entrySet()) {
      if (folder.resolve(log.getKey()).toFile().isDirectory()) {
        throw refusal(folder, log.getValue());
      }
    }
  }

  private static CatalogException refusal(Path folder, String format) {
    return new CatalogException(
        Code.NOT_SUPPORTED,
        "%s is a table in the format %s, which is not supported"
            .formatted(Names.quoted(folder.toString()), format));
  }
}
