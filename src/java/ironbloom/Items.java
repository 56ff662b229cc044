package ironbloom;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/** Spells an item as the Python package and every Redis client do. */
final class Items {
    /** The most items in one command, so that the server's other clients are served in between. */
    private static final int PER_COMMAND = 2000;

    private Items() {}

    static byte[] bytes(Object item) {
        if (item instanceof CharSequence text) {
            return utf8(text.toString());
        }
        if (item instanceof byte[] bytes) {
            return bytes;
        }
        if (item instanceof Long
                || item instanceof Integer
                || item instanceof Short
                || item instanceof Byte
                || item instanceof BigInteger
                || item instanceof UUID) {
            return item.toString().getBytes(UTF_8);
        }
        // An exponent could ask for gigabytes of zeros. PostgreSQL allows this many.
        if (item instanceof BigDecimal decimal && Math.abs((long) decimal.scale()) <= 131_072) {
            return decimal.stripTrailingZeros().toPlainString().getBytes(UTF_8);
        }
        throw new IllegalArgumentException(
                "an item is a String, an integer, a BigDecimal of ordinary size, a UUID or a byte[], not "
                        + (item == null ? null : "a " + item.getClass().getName()));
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

    static List<List<byte[]>> batches(List<byte[]> items) {
        List<List<byte[]>> batches = new ArrayList<>();
        for (int start = 0; start < items.size(); start += PER_COMMAND) {
            batches.add(items.subList(start, Math.min(start + PER_COMMAND, items.size())));
        }
        return batches;
    }
}
