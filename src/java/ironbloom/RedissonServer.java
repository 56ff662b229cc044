package ironbloom;

import java.util.List;
import org.redisson.Redisson;
import org.redisson.client.RedisConnectionException;
import org.redisson.client.RedisException;
import org.redisson.client.RedisNodeNotFoundException;
import org.redisson.client.codec.ByteArrayCodec;
import org.redisson.client.protocol.RedisCommand;
import org.redisson.command.CommandAsyncExecutor;

/** Redisson does not resend a command that is marked "no retry", unless it was redirected or never written. */
final class RedissonServer extends Server {
    /** Redisson puts this between the server's error and its own details. */
    private static final String AFTER_ERROR = ". channel: ";

    private final CommandAsyncExecutor executor;

    RedissonServer(Object client) {
        executor = ((Redisson) client).getCommandExecutor();
    }

    @Override
    List<byte[]> send(Command command) {
        var type = new RedisCommand<Object>(command.name()) {
            @Override
            public boolean isNoRetry() {
                return command.isOnceOnly();
            }
        };
        Object[] words = command.arguments();
        try {
            // Even a lookup goes as a write, since a replica may not have the latest items.
            return values(executor.get(executor.writeAsync(command.key(), ByteArrayCodec.INSTANCE, type, words)));
        } catch (RedisConnectionException | RedisNodeNotFoundException e) {
            throw command.unanswered(false, e);
        } catch (RedisException e) {
            String message = String.valueOf(e.getMessage());
            int end = message.indexOf(AFTER_ERROR);
            throw end < 0 ? command.unanswered(true, e) : command.refused(message.substring(0, end));
        }
    }
}
