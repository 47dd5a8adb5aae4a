package krpc.catalog;

import java.io.File;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import krpc.catalog.proto.DataFilePB;
import krpc.catalog.proto.TablePB;
import krpc.common.Common.StatusPB.Code;

/** Finds a table's files. */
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
    Path path = TableFiles.path(location);
    for (Path part = path; String.valueOf(part.getFileName()).contains("="); ) {
      part = part.getParent();
      refuseLogs(part);
    }
    FileListing listing = new FileListing();
    TableFiles.run("list", path, () -> listing.collect(path, 0));
    listing.files.sort(Comparator.comparing(DataFilePB::getPath));
    return listing.files;
  }

  /** Of a table that is about to be made, whose folder may not be there yet. */
  public static List<DataFilePB> ofNew(TablePB table) throws CatalogException {
    String location = table.getLocation();
    return table.getExternal() && !location.isEmpty() && Files.exists(TableFiles.path(location))
        ? of(location)
        : List.of();
  }

  static boolean isHidden(String name) {
    return name.startsWith("_") || name.startsWith(".");
  }

  private void collect(Path path, int depth) throws IOException, CatalogException {
    if (room-- < 0 || depth > MAX_DEPTH) {
      throw new IOException(
          "it has over %s files and folders, or over %s levels".formatted(MAX_ENTRIES, MAX_DEPTH));
    }
    File found = path.toFile();
    if (!found.isFile() && !found.isDirectory() && (depth > 0 || found.exists())) {
      throw new IOException(
          Names.quoted(path.toString())
              + " is a broken link or a device, or its name is not valid text");
    }
    BasicFileAttributes entry = Files.readAttributes(path, BasicFileAttributes.class);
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
    String words = "%s is a table of %s, which is not supported";
    return new CatalogException(
        Code.NOT_SUPPORTED, words.formatted(TableFiles.quoted(folder), format));
  }
}
