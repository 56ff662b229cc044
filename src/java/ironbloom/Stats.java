package ironbloom;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.function.UnaryOperator;

/**
 * A filter's state.
 *
 * @param kind such as {@code bloom}, {@code window}, {@code counting}, {@code cuckoo} or {@code list}
 * @param form what the items are, as in {@link Option#form}
 * @param items the number of items that were new when added, or of all copies in a counting or cuckoo filter
 * @param bytes the memory that the filter takes on the server
 * @param targetError the false-positive rate that was asked for
 * @param currentError the false-positive rate now
 */
public record Stats(String kind, String form, long items, long bytes, double targetError, double currentError) {
    static Stats of(List<byte[]> reply) {
        List<String> words = reply.stream()
                .map(word -> word == null ? "" : new String(word, UTF_8))
                .toList();
        UnaryOperator<String> field = name -> words.get(words.indexOf(name) + 1);
        return new Stats(
                field.apply("kind"),
                field.apply("form"),
                Long.parseLong(field.apply("items")),
                Long.parseLong(field.apply("bytes")),
                Double.parseDouble(field.apply("target_error")),
                Double.parseDouble(field.apply("current_error")));
    }
}
