package ironbloom;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A filter's state.
 *
 * @param kind such as {@code bloom}, {@code window}, {@code counting}, {@code cuckoo} or {@code list}
 * @param items the number of items, without those that were false positives when they were added
 * @param bytes the memory that the filter takes on the server
 * @param targetError the false-positive rate that was asked for
 * @param currentError the false-positive rate now
 */
public record Stats(String kind, long items, long bytes, double targetError, double currentError) {
    static Stats of(List<byte[]> reply) {
        Map<String, String> fields = new HashMap<>();
        for (int at = 0; at < reply.size(); at += 2) {
            byte[] value = reply.get(at + 1);
            fields.put(new String(reply.get(at), UTF_8), value == null ? null : new String(value, UTF_8));
        }
        return new Stats(
                fields.get("kind"),
                Long.parseLong(fields.get("items")),
                Long.parseLong(fields.get("bytes")),
                Double.parseDouble(fields.get("target_error")),
                Double.parseDouble(fields.get("current_error")));
    }
}
