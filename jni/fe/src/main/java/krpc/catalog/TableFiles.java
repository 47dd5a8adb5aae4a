package krpc.catalog;

import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.UUID;
import krpc.catalog.proto.DataFilePB;
import krpc.common.Common.StatusPB.Code;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;

/** The folders and files of tables, through Hadoop's file systems. Any thread may call. */
final class TableFiles {
  enum Content {
    ABSENT,
    EMPTY_FOLDER,
    FOLDER,
    FILE
  }

  private interface Operation<T> {
    T on(FileSystem fileSystem, Path path) throws IOException, CatalogException;
  }

  /** Files and folders together. It keeps an answer well within a frame. */
  private static final int MAX_ENTRIES = 100_000;

  private static final int MAX_DEPTH = 16;
  private static final int MAX_LOCATION_LENGTH = 2_000;

  private final Configuration configuration = new Configuration();

  TableFiles() {
    configuration.setClassLoader(TableFiles.class.getClassLoader());
  }

  /** A user's LOCATION in the form that is stored. */
  static String normalize(String location) throws CatalogException {
    String path = location.replaceFirst("^file:(//(?=/))?", "");
    if (!path.startsWith("/")
        || path.startsWith("//")
        || path.length() > MAX_LOCATION_LENGTH
        || path.chars().anyMatch(Character::isISOControl)) {
      throw CatalogException.invalid(
          "the location must be an absolute local path of at most %s printable characters, not %s"
              .formatted(MAX_LOCATION_LENGTH, Names.quoted(location)));
    }
    return new Path("file", null, path).toString();
  }

  Content contentOf(String location) throws CatalogException {
    return run(
        "read",
        location,
        (fileSystem, path) -> {
          if (!fileSystem.exists(path)) {
            return Content.ABSENT;
          }
          if (!fileSystem.getFileStatus(path).isDirectory()) {
            return Content.FILE;
          }
          return fileSystem.listStatus(path).length == 0 ? Content.EMPTY_FOLDER : Content.FOLDER;
        });
  }

  /** A place for a new table, which must neither show nor come to delete what another has left. */
  String unusedFolder(String parent, String name) throws CatalogException {
    String usual = new Path(parent, name).toString();
    return contentOf(usual) == Content.ABSENT ? usual : usual + "-" + UUID.randomUUID();
  }

  void deleteIfEmpty(String location) throws CatalogException {
    if (contentOf(location) == Content.EMPTY_FOLDER) {
      run(
          "delete",
          location,
          (fileSystem, path) -> fileSystem.delete(path, /* recursive= */ false));
    }
  }

  /** The file itself, or those under the folder, except under names that start with _ or a dot. */
  List<DataFilePB> list(String location) throws CatalogException {
    return run(
        "list",
        location,
        (fileSystem, path) -> {
          List<DataFilePB> files = new ArrayList<>();
          collect(fileSystem, fileSystem.getFileStatus(path), 0, MAX_ENTRIES, files);
          files.sort(Comparator.comparing(DataFilePB::getPath));
          return files;
        });
  }

  /** One rename is the commit, so there is no state between none and all, and none to recover. */
  void commit(String location, String writeId) throws CatalogException {
    run(
        "commit files in",
        location,
        (fileSystem, path) -> {
          Path staged = new Path(path, "_staging/" + writeId);
          Path committed = new Path(path, "insert-" + writeId);
          boolean isStaged = fileSystem.exists(staged);
          boolean isCommitted = fileSystem.exists(committed);
          if (isStaged && isCommitted) {
            throw new CatalogException(
                Code.ALREADY_PRESENT, "the write id " + writeId + " has been used before");
          }
          if (isStaged) {
            rename(fileSystem, staged, committed);
          } else if (!isCommitted) {
            throw CatalogException.notFound(
                "there is no folder " + Names.quoted(staged.toString()) + " to commit");
          }
          return null;
        });
  }

  private static void rename(FileSystem fileSystem, Path from, Path to) throws IOException {
    // Hadoop's local rename falls back on copying, one file after another.
    boolean renamed =
        fileSystem.getUri().getScheme().equals("file")
            ? new File(from.toUri().getPath()).renameTo(new File(to.toUri().getPath()))
            : fileSystem.rename(from, to);
    if (!renamed) {
      throw new IOException("the staged folder cannot be renamed");
    }
  }

  /** Returns how much of {@code room} is left. */
  private static int collect(
      FileSystem fileSystem, FileStatus entry, int depth, int room, List<DataFilePB> files)
      throws IOException {
    if (room < 0 || depth > MAX_DEPTH) {
      throw new IOException(
          "it has over %s files and folders, or over %s levels".formatted(MAX_ENTRIES, MAX_DEPTH));
    }
    if (!entry.isDirectory()) {
      files.add(
          DataFilePB.newBuilder()
              .setPath(entry.getPath().toString())
              .setSize(entry.getLen())
              .setModifiedMs(entry.getModificationTime())
              .build());
      return room;
    }
    int left = room;
    for (FileStatus child : fileSystem.listStatus(entry.getPath())) {
      String name = child.getPath().getName();
      if (!name.startsWith("_") && !name.startsWith(".")) {
        left = collect(fileSystem, child, depth + 1, left - 1, files);
      }
    }
    return left;
  }

  private <T> T run(String verb, String location, Operation<T> operation) throws CatalogException {
    try {
      Path path = new Path(location);
      FileSystem fileSystem = path.getFileSystem(configuration);
      // The raw one hides no checksum files, and takes names with a colon.
      return operation.on(
          fileSystem instanceof LocalFileSystem local ? local.getRaw() : fileSystem, path);
    } catch (IOException | IllegalArgumentException e) {
      Code code = e instanceof FileNotFoundException ? Code.NOT_FOUND : Code.IO_ERROR;
      throw new CatalogException(code, "cannot " + verb + " " + Names.quoted(location), e);
    }
  }
}
