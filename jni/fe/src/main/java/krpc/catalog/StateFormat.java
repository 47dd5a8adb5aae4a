package krpc.catalog;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import krpc.common.Common.StatusPB.Code;

/**
 * The version of a state folder. It covers Derby's files, Hive's schema, the parameters of tables
 * and the warehouse's layout: a change that an earlier release would misread needs a new one.
 */
final class StateFormat {
  private static final int VERSION = 1;
  private static final String FILE = "format";
  private static final String WORD = "krpc-catalog";
  private static final Pattern TEXT = Pattern.compile(WORD + " ([1-9]\\d{0,8})\\s");
  private static final int MOST_BYTES = 64;

  private StateFormat() {}

  /** Returns false for a folder that has no version yet, and throws for one that is unknown. */
  static boolean check(Path folder) throws IOException, CatalogException {
    Matcher text;
    try (InputStream in = Files.newInputStream(folder.resolve(FILE))) {
      text = TEXT.matcher(new String(in.readNBytes(MOST_BYTES), US_ASCII));
    } catch (NoSuchFileException e) {
      return false;
    }
    String quoted = Names.quoted(folder.toString());
    if (!text.lookingAt()) {
      throw CatalogException.invalid(
          "%s is not a catalog's state folder: its file \"%s\" does not start with \"%s\""
              .formatted(quoted, FILE, WORD));
    }
    if (Integer.parseInt(text.group(1)) > VERSION) {
      throw new CatalogException(
          Code.NOT_SUPPORTED,
          "%s has format version %s, from a later KRPC; this one reads up to %s"
              .formatted(quoted, text.group(1), VERSION));
    }
    return true;
  }

  /** The caller holds the folder's lock. */
  static void write(Path folder) throws IOException {
    Path draft = Files.writeString(folder.resolve(FILE + ".new"), WORD + " " + VERSION + "\n");
    TableFiles.sync(draft);
    TableFiles.syncWayTo(Files.move(draft, folder.resolve(FILE), StandardCopyOption.ATOMIC_MOVE));
  }
}
