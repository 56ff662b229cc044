package ironbloom;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/** Spells an item as the Python package and every Redis client do. */
final class Items {
    private static final List<?> INTEGERS =
            List.of(Long.class, Integer.class, Short.class, Byte.class, BigInteger.class);

    /** The most items in one command, so that the server's other clients are served in between. */
    private static final int PER_COMMAND = 2000;

    private Items() {}

    /** The bytes to send for the item to a filter of this form. */
    static byte[] bytes(Object item, String form) {
        if (item instanceof CharSequence text) {
            return utf8(text.toString());
        }
        if (item instanceof byte[] bytes) {
            return bytes;
        }
        if (item != null && INTEGERS.contains(item.getClass())) {
            return item.toString().getBytes(UTF_8);
        }
        // An exponent could ask for gigabytes of zeros. PostgreSQL allows this many.
        boolean isDecimal = item instanceof BigDecimal decimal && Math.abs((long) decimal.scale()) <= 131_072;
        if (!(isDecimal || item instanceof UUID || item instanceof LocalDate || item instanceof java.sql.Date)) {
            throw new IllegalArgumentException("an item is a String, a byte[], an integer, a UUID, a date or a"
                    + " BigDecimal of ordinary size, not " + (item == null ? null : item.getClass()));
        }
        if (!form.equalsIgnoreCase("keys")) {
            throw new IllegalArgumentException("a " + item.getClass().getSimpleName() + " has many spellings, which"
                    + " only the form \"keys\" finds equal: use that form, or pass a string");
        }
        return utf8(isDecimal ? ((BigDecimal) item).toPlainString() : item.toString());
    }

    /** Java would put "?" in place of an unpaired surrogate, and so make different strings one item. */
    static byte[] utf8(String text) {
        for (int at = 0; at < text.length(); at++) {
            if (Character.isSurrogate(text.charAt(at)) && Character.isBmpCodePoint(text.codePointAt(at++))) {
                throw new IllegalArgumentException("the string has an unpaired surrogate at index " + (at - 1));
            }
        }
        return text.getBytes(UTF_8);
    }

    /** Names and items often hold a user's input, which must not start a new line in a log. */
    static String shown(byte[] item) {
        return '"' + new String(item, UTF_8).replaceAll("\\p{Cc}", "?") + '"';
    }

    static List<List<byte[]>> batches(List<byte[]> items) {
        List<List<byte[]>> batches = new ArrayList<>();
        for (int start = 0; start < items.size(); start += PER_COMMAND) {
            batches.add(items.subList(start, Math.min(start + PER_COMMAND, items.size())));
        }
        return batches;
    }
}
