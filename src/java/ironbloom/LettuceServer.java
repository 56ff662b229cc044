package ironbloom;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.lettuce.core.LettuceFutures;
import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.RedisException;
import io.lettuce.core.api.async.BaseRedisAsyncCommands;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.output.CommandOutput;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.ProtocolKeyword;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.springframework.dao.DataAccessException;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/**
 * After a reconnect, Lettuce writes every unanswered command again, and one command cannot opt out. But it asks for the
 * command's name each time, so a once-only command gives a name that no server knows the second time.
 */
final class LettuceServer extends Server {
    private static final byte[] HARMLESS_NAME = "NOT-SENT-TWICE".getBytes(US_ASCII);

    private final LettuceConnectionFactory factory;

    LettuceServer(Object client) {
        factory = (LettuceConnectionFactory) client;
    }

    @Override
    List<byte[]> send(Command command) {
        var exchange = new Exchange(command);
        var arguments = new CommandArgs<>(ByteArrayCodec.INSTANCE).addKey(command.key());
        Stream.of(command.arguments()).skip(1).forEach(arguments::add);
        try (RedisConnection connection = factory.getConnection()) {
            @SuppressWarnings("unchecked")
            var lettuce = (BaseRedisAsyncCommands<byte[], byte[]>) connection.getNativeConnection();
            return LettuceFutures.awaitOrCancel(
                    lettuce.dispatch(exchange, exchange, arguments), factory.getTimeout(), MILLISECONDS);
        } catch (RedisException | DataAccessException e) {
            boolean mayHaveRun = exchange.progress.getAndSet(Progress.ABANDONED) != Progress.NOT_RUN;
            throw e instanceof RedisCommandExecutionException && !mayHaveRun
                    ? command.refused(e.getMessage())
                    : command.unanswered(mayHaveRun, e);
        }
    }

    private enum Progress {
        /** It has not been written, or the server has refused or redirected it. */
        NOT_RUN,
        WRITTEN,
        ABANDONED
    }

    /** Both the command's name and its output, so that it sees each write and each reply. */
    private static final class Exchange extends CommandOutput<byte[], byte[], List<byte[]>> implements ProtocolKeyword {
        final AtomicReference<Progress> progress = new AtomicReference<>(Progress.NOT_RUN);
        private final Command command;

        Exchange(Command command) {
            super(ByteArrayCodec.INSTANCE, new ArrayList<>(2));
            this.command = command;
        }

        @Override
        public byte[] getBytes() {
            // A lost connection may have left part of a reply.
            output.clear();
            if (!command.isOnceOnly() || progress.compareAndSet(Progress.NOT_RUN, Progress.WRITTEN)) {
                return command.name().getBytes(US_ASCII);
            }
            progress.set(Progress.ABANDONED);
            return HARMLESS_NAME;
        }

        @Override
        public String toString() {
            return command.name();
        }

        @Override
        public void setError(ByteBuffer error) {
            progress.compareAndSet(Progress.WRITTEN, Progress.NOT_RUN);
            super.setError(error);
        }

        @Override
        public void set(ByteBuffer bytes) {
            output.add(bytes == null ? null : codec.decodeValue(bytes));
        }

        @Override
        public void set(long integer) {
            output.addAll(values(integer));
        }

        @Override
        public void set(double number) {
            output.addAll(values(number));
        }
    }
}
