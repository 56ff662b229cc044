package ironbloom;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * A filter on a server, which threads and services share. It reads like Guava's {@code BloomFilter}, and keeps its
 * false-positive rate when it grows past its capacity.
 *
 * <p>A {@code String} stands for its UTF-8, and an integer, a {@code BigDecimal} or a {@code UUID} for its text, so
 * {@code 7L} and {@code "7"} are one item. A {@code byte[]} stands for itself. Any other item, or a string with an
 * unpaired surrogate, is an {@link IllegalArgumentException}.
 *
 * <p>Every call may throw a {@link FilterException}. If the filter is missing and has no {@link Option#ttl TTL}, that
 * is a {@link MissingFilterException}.
 *
 * @param <T> the type of the items
 */
public final class RedisFilter<T> {
    private final Server server;
    private final byte[] key;
    private final Function<? super T, byte[]> encoder;

    /** For a filter with a TTL, the options with which each put creates it if it is missing. Otherwise empty. */
    private final List<?> description;

    private RedisFilter(Server server, String name, Function<? super T, byte[]> encoder, List<?> description) {
        this.server = server;
        this.key = Items.utf8(name);
        this.encoder = encoder;
        this.description = description;
    }

    /**
     * Opens a Bloom filter, whose items stay for good, and creates it if it is missing.
     *
     * @param capacity the number of items that you expect
     * @param error the false-positive rate, such as 0.01
     * @throws RefusedException if it exists with other parameters. A different capacity is no error.
     */
    public static <T> RedisFilter<T> bloom(Server server, String name, long capacity, double error, Option... options) {
        return create(server, name, "bloom", capacity, error, List.of(), options);
    }

    /** Like {@link #bloom}, for a filter that forgets each item between 1 and 1.25 windows after it was added. */
    public static <T> RedisFilter<T> window(
            Server server, String name, long capacity, double error, Duration window, Option... options) {
        return create(server, name, "window", capacity, error, List.of("WINDOW", Option.seconds(window)), options);
    }

    /** Like {@link #bloom}, for a filter that can remove and count items. {@link #cuckoo} is smaller. */
    public static <T> RedisFilter<T> counting(
            Server server, String name, long capacity, double error, Option... options) {
        return create(server, name, "counting", capacity, error, List.of("COUNTING"), options);
    }

    /** Like {@link #bloom}, for a filter that can remove and count items. */
    public static <T> RedisFilter<T> cuckoo(
            Server server, String name, long capacity, double error, Option... options) {
        return create(server, name, "cuckoo", capacity, error, List.of("CUCKOO"), options);
    }

    /**
     * Opens a filter of any kind that exists, such as a list that the tool loaded.
     *
     * @throws RefusedException if it has shards, or came from Guava or Redisson and so needs {@link FromGuava} or
     *     {@link FromRedisson}
     */
    public static <T> RedisFilter<T> open(Server server, String name) {
        return open(server, name, null, Items::bytes);
    }

    static <T> RedisFilter<T> open(Server server, String name, String kind, Function<? super T, byte[]> encoder) {
        RedisFilter<T> filter = new RedisFilter<>(server, name, encoder, List.of());
        checkKind(filter.stats(), kind);
        return filter;
    }

    private static <T> RedisFilter<T> create(
            Server server, String name, String kind, long capacity, double error, List<?> kindWords, Option[] options) {
        List<?> words = Stream.of(options).map(option -> option.words).toList();
        boolean hasTtl = Stream.of(options).anyMatch(Option::isTtl);
        List<?> description = List.of("CAPACITY", capacity, "ERROR", error, kindWords, words);
        RedisFilter<T> filter = new RedisFilter<>(server, name, Items::bytes, hasTtl ? description : List.of());
        try {
            checkKind(filter.stats(), kind);
        } catch (MissingFilterException missing) {
            // It is created below, or by the first put.
        }
        if (!hasTtl) {
            filter.send(Command.of("IBF.PUT", filter.key, description, "ITEMS"));
        }
        return filter;
    }

    /** With no kind wanted, any will do that hashes an item's own bytes. */
    private static void checkKind(Stats stats, String wanted) {
        String needs = switch (stats.kind()) {
            case "guava" -> "; open it with FromGuava and its Funnel";
            case "redisson" -> "; open it with FromRedisson and its Codec";
            default -> "";
        };
        if (wanted == null ? !needs.isEmpty() : !wanted.equals(stats.kind())) {
            throw new RefusedException("the filter exists, and its kind is " + stats.kind() + needs);
        }
    }

    /**
     * Adds the item, and returns whether it was new. If several callers add the same new item at once, only one of them
     * gets true. A counting or cuckoo filter stores a copy either way.
     *
     * @throws InDoubtException if the reply was lost
     */
    public boolean put(T item) {
        return putEach(Collections.singletonList(item)).get(0);
    }

    /** Like {@link #put}, for each item in order. If it fails midway, the earlier items stay. */
    public List<Boolean> putEach(Collection<? extends T> items) {
        Function<List<byte[]>, Command> put = batch -> Command.of("IBF.PUT", key, description, "ITEMS", batch);
        return inBatches(items, put.andThen(Command::onceOnly));
    }

    /** Returns true if the item is probably present, and false if it is certainly absent. */
    public boolean mightContain(T item) {
        return mightContainEach(Collections.singletonList(item)).get(0);
    }

    /** Like {@link #mightContain}, for each item in order. */
    public List<Boolean> mightContainEach(Collection<? extends T> items) {
        return unlessExpired(
                () -> inBatches(items, batch -> Command.of("IBF.HAS", key, "ITEMS", batch)),
                Collections.nCopies(items.size(), false));
    }

    /**
     * Removes one copy of the item from a counting or cuckoo filter, and returns whether it did. Remove only what you
     * have added: removing anything else can make another item read as absent.
     *
     * @throws InDoubtException if the reply was lost. Do not call it again.
     */
    public boolean remove(T item) {
        Command remove = Command.of("IBF.REMOVE", key, "ITEMS", encoder.apply(item));
        return unlessExpired(() -> send(remove.onceOnly()).get(0)[0] == '1', false);
    }

    /** Returns the number of copies of the item in a counting or cuckoo filter. It is never too low. */
    public long count(T item) {
        Command copies = Command.of("IBF.COPIES", key, "ITEMS", encoder.apply(item));
        return unlessExpired(() -> Long.parseLong(new String(send(copies).get(0), UTF_8)), 0L);
    }

    /** Returns the number of items, as {@link Stats#items} counts them. */
    public long approximateElementCount() {
        return unlessExpired(() -> stats().items(), 0L);
    }

    /** Returns the chance that {@link #mightContain} is true for an item that was never added. */
    public double expectedFpp() {
        return unlessExpired(() -> stats().currentError(), 0.0);
    }

    /** Returns the filter's state. Even with a TTL, a missing filter is a {@link MissingFilterException}. */
    public Stats stats() {
        return Stats.of(send(Command.of("IBF.STATS", key)));
    }

    /** Encodes all the items first, so that a bad one changes nothing. The server answers with a digit for each. */
    private List<Boolean> inBatches(Collection<? extends T> items, Function<List<byte[]>, Command> command) {
        List<byte[]> encoded = items.stream().<byte[]>map(encoder).toList();
        List<Boolean> answers = new ArrayList<>(encoded.size());
        for (List<byte[]> batch : Items.batches(encoded)) {
            for (byte digit : send(command.apply(batch)).get(0)) {
                answers.add(digit == '1');
            }
        }
        return answers;
    }

    /** A filter with a TTL is empty while it has no key. */
    private <A> A unlessExpired(Supplier<A> call, A answerIfEmpty) {
        try {
            return call.get();
        } catch (MissingFilterException missing) {
            if (description.isEmpty()) {
                throw missing;
            }
            return answerIfEmpty;
        }
    }

    private List<byte[]> send(Command command) {
        try {
            return server.send(command);
        } catch (RefusedException refusal) {
            if (refusal.getMessage().startsWith("WRONGTYPE")
                    && Arrays.equals(server.send(Command.of("TYPE", key)).get(0), Items.utf8("hash"))) {
                throw new RefusedException(command.shownKey() + " is a hash. If it is a filter that has shards, only"
                        + " the tool and the Python package can follow those; load it without --shards");
            }
            throw refusal;
        }
    }
}
