package ironbloom;

import java.lang.reflect.Field;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Connection;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.commands.ProtocolCommand;
import redis.clients.jedis.exceptions.JedisAskDataException;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.exceptions.JedisMovedDataException;
import redis.clients.jedis.exceptions.JedisRedirectionException;
import redis.clients.jedis.providers.ClusterConnectionProvider;
import redis.clients.jedis.providers.ConnectionProvider;
import redis.clients.jedis.util.JedisClusterCRC16;
import redis.clients.jedis.util.Pool;

/** Jedis has no way to turn off its retries for one command, so a once-only command takes a connection itself. */
final class JedisServer extends Server {
    private static final int MAX_REDIRECTS = 5;

    private final UnifiedJedis jedis;
    private final ConnectionProvider connections;

    JedisServer(Object client) {
        jedis = (UnifiedJedis) client;
        try {
            Field provider = UnifiedJedis.class.getDeclaredField("provider");
            provider.setAccessible(true);
            connections = (ConnectionProvider) provider.get(jedis);
        } catch (ReflectiveOperationException e) {
            throw new IllegalArgumentException("this version of Jedis is not supported", e);
        }
        Objects.requireNonNull(connections, "this UnifiedJedis has one connection; give one with a pool");
    }

    /** Before Jedis 8, a cluster client takes no other kind of raw command. */
    @Override
    @SuppressWarnings("deprecation")
    List<byte[]> send(Command command) {
        return command.isOnceOnly()
                ? sendOnce(command, null, MAX_REDIRECTS)
                : translated(
                        command,
                        true,
                        () -> values(jedis.sendCommand(command.key(), name(command), command.arguments())));
    }

    private List<byte[]> sendOnce(Command command, JedisRedirectionException redirect, int redirectsLeft) {
        try (Connection connection = translated(command, false, () -> connect(command, redirect))) {
            if (redirect instanceof JedisAskDataException) {
                connection.executeCommand(Protocol.Command.ASKING);
            }
            return values(connection.executeCommand(request(command)));
        } catch (JedisException e) {
            if (e instanceof JedisRedirectionException next && redirectsLeft > 0) {
                return sendOnce(command, next, redirectsLeft - 1);
            }
            throw failure(command, true, e);
        }
    }

    private Connection connect(Command command, JedisRedirectionException redirect) {
        if (!(connections instanceof ClusterConnectionProvider cluster)) {
            return connections.getConnection(request(command));
        }
        if (redirect instanceof JedisMovedDataException) {
            cluster.renewSlotCache();
        }
        int slot = JedisClusterCRC16.getSlot(command.key());
        try {
            return redirect == null
                    ? cluster.getConnectionFromSlot(slot)
                    : cluster.getConnection(redirect.getTargetNode());
        } catch (JedisException nodeIsDown) {
            cluster.renewSlotCache();
            return cluster.getConnectionFromSlot(slot);
        }
    }

    private static ProtocolCommand name(Command command) {
        return () -> Items.utf8(command.name());
    }

    private static CommandArguments request(Command command) {
        return new CommandArguments(name(command)).addObjects((Object[]) command.arguments());
    }

    private static <T> T translated(Command command, boolean mayRun, Supplier<T> call) {
        try {
            return call.get();
        } catch (JedisException e) {
            throw failure(command, mayRun, e);
        }
    }

    private static FilterException failure(Command command, boolean mayHaveRun, JedisException e) {
        return e instanceof JedisDataException ? command.refused(e.getMessage()) : command.unanswered(mayHaveRun, e);
    }

    /** A pool of single connections, which never resend. */
    static final class Pooled extends Server {
        private final Pool<?> pool;

        Pooled(Object client) {
            pool = (Pool<?>) client;
        }

        @Override
        List<byte[]> send(Command command) {
            try (Jedis jedis = (Jedis) translated(command, false, pool::getResource)) {
                return values(jedis.getConnection().executeCommand(request(command)));
            } catch (JedisException e) {
                throw failure(command, true, e);
            }
        }
    }
}
