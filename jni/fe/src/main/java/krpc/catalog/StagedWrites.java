package krpc.catalog;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.UpdateCatalogRequestPB;
import krpc.common.Common.StatusPB.Code;

/**
 * The folders under {@code root} in which files wait to be committed. Each leaves by one rename,
 * also to be deleted, so a crash never leaves part of a write where it could be seen. Only one call
 * may run at a time.
 */
record StagedWrites(Path root) {
  /** Whether a write's folder, which was moved for a new table, must be kept. */
  interface InUse {
    boolean test(TableNamePB table, String writeId) throws CatalogException;
  }

  static final String FOLDER = "_staging";

  /** A file that names the table for which a staged folder is being moved. */
  private static final String MOVE = ".move";

  /** A file that a coordinator locks before it makes the folder, and holds until that has gone. */
  private static final String LOCK = ".lock";

  private static final String DEAD = ".dead";
  private static final Duration LONGEST_IDLE = Duration.ofDays(1);

  /** Only the front end's ids are swept, as other programs also use folders named _staging. */
  private static final Pattern SWEPT = Pattern.compile("([0-9a-f]{32})(\\.(?:move|lock|dead))?");

  private static final Pattern TABLE = Pattern.compile("([a-z0-9_]+)\\.([a-z0-9_]+)");

  /** For a table's folder. */
  void insert(UpdateCatalogRequestPB write) throws IOException, CatalogException {
    Path committed = root.resolve("insert-" + write.getWriteId());
    if (!isMoved(write, committed)) {
      if (countFiles(write) == 0) {
        deleteStaged(write.getWriteId());
        return;
      }
      rename(staged(write.getWriteId()), committed);
    }
    TableFiles.syncWayTo(committed);
  }

  /** For a database's folder, as are the next three. No other table can have this one in it. */
  Path tableFolder(TableNamePB table, String writeId) {
    return root.resolve(table.getTable() + "-" + writeId);
  }

  void moveToNewTable(UpdateCatalogRequestPB write) throws IOException, CatalogException {
    Path staged = staged(write.getWriteId());
    Path folder = tableFolder(write.getTable(), write.getWriteId());
    if (!isMoved(write, folder)) {
      if (countFiles(write) == 0) {
        Files.createDirectories(staged);
      }
      TableFiles.own(staged, write.getTable(), "file:" + root);
      Files.writeString(staged(write.getWriteId() + MOVE), Names.text(write.getTable()));
      rename(staged, folder);
    }
    TableFiles.syncWayTo(folder);
  }

  /** For once the table exists. */
  void forgetMove(String writeId) throws IOException {
    Files.deleteIfExists(staged(writeId + MOVE));
  }

  /** Deletes the files of a table that will not be made, whether or not they have moved. */
  void discard(TableNamePB table, String writeId) throws IOException {
    Path folder = tableFolder(table, writeId);
    if (!Files.exists(staged(writeId))
        && Files.exists(staged(writeId + MOVE))
        && TableFiles.isOwner(folder, table, "file:" + root)) {
      rename(folder, staged(writeId));
    }
    deleteStaged(writeId);
    forgetMove(writeId);
  }

  /** Deletes what writes that died have left. */
  void sweep(InUse inUse) throws IOException, CatalogException {
    for (File entry : entries(root.resolve(FOLDER).toFile())) {
      Matcher name = SWEPT.matcher(entry.getName());
      if (!name.matches() || !isDead(name.group(1), entry)) {
        continue;
      }
      if (MOVE.equals(name.group(2))) {
        undoMove(name.group(1), inUse);
      }
      deleteStaged(name.group(1));
      Files.deleteIfExists(staged(name.group(1) + LOCK));
    }
  }

  private void undoMove(String writeId, InUse inUse) throws IOException, CatalogException {
    try (InputStream in = Files.newInputStream(staged(writeId + MOVE))) {
      Matcher note = TABLE.matcher(new String(in.readNBytes(2 * Names.MAX_LENGTH + 1), ISO_8859_1));
      TableNamePB table = note.matches() ? Names.table(note.group(1), note.group(2)) : null;
      if (table != null && !inUse.test(table, writeId)) {
        discard(table, writeId);
      }
    }
    forgetMove(writeId);
  }

  private boolean isDead(String writeId, File entry) throws IOException {
    try (FileChannel lock = FileChannel.open(staged(writeId + LOCK))) {
      // A lock file with no folder may be about to be locked.
      return lock.tryLock(0, 1, /* shared= */ true) != null
          && (!entry.getName().endsWith(LOCK) || isIdle(entry));
    } catch (OverlappingFileLockException e) {
      return false;
    } catch (NoSuchFileException e) {
      return isIdle(entry);
    }
  }

  private static boolean isIdle(File entry) {
    long limit = System.currentTimeMillis() - LONGEST_IDLE.toMillis();
    return entry.lastModified() < limit
        && entry.exists()
        && entries(entry).stream().allMatch(child -> child.lastModified() < limit);
  }

  private void deleteStaged(String writeId) throws IOException {
    TableFiles.delete(staged(writeId + DEAD));
    if (Files.exists(staged(writeId))) {
      rename(staged(writeId), staged(writeId + DEAD));
      TableFiles.delete(staged(writeId + DEAD));
    }
  }

  private boolean isMoved(UpdateCatalogRequestPB write, Path target) throws CatalogException {
    boolean moved = Files.exists(target);
    if (moved && Files.exists(staged(write.getWriteId()))) {
      throw new CatalogException(
          Code.ALREADY_PRESENT, "the write id " + write.getWriteId() + " has been used before");
    }
    return moved;
  }

  private long countFiles(UpdateCatalogRequestPB write) throws CatalogException {
    Path staged = staged(write.getWriteId());
    String[] names = staged.toFile().list((folder, name) -> !FileListing.isHidden(name));
    if (names == null && !(write.hasFileCount() && write.getFileCount() == 0)) {
      throw CatalogException.notFound(
          "there is no folder " + TableFiles.quoted(staged) + " to commit");
    }
    long count = names == null ? 0 : names.length;
    if (write.hasFileCount() && count != write.getFileCount()) {
      throw new CatalogException(
          Code.ILLEGAL_STATE,
          "%s files were written, but the catalog sees %s in %s: do all daemons share that folder?"
              .formatted(write.getFileCount(), count, TableFiles.quoted(staged)));
    }
    return count;
  }

  private Path staged(String name) {
    return root.resolve(FOLDER).resolve(name);
  }

  private static List<File> entries(File folder) {
    File[] entries = folder.listFiles();
    return entries == null ? List.of() : Arrays.asList(entries);
  }

  private static void rename(Path from, Path to) throws IOException {
    TableFiles.sync(Files.move(from, to, ATOMIC_MOVE).getParent());
  }
}
