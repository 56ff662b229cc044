package ironbloom;

import java.util.ArrayList;
import java.util.List;

/**
 * One command on one key.
 *
 * @param arguments all that follows the name, starting with the key
 * @param isOnceOnly whether the server must not run it twice. Clients resend a command after a lost reply, so each
 *     {@link Server} has to stop that.
 */
record Command(String name, byte[] key, byte[][] arguments, boolean isOnceOnly) {
    /** Each word is a byte array, a list of more words, or something that is sent as its text. */
    static Command of(String name, byte[] key, Object... words) {
        List<byte[]> arguments = new ArrayList<>(List.<byte[]>of(key));
        append(arguments, words);
        return new Command(name, key, arguments.toArray(byte[][]::new), false);
    }

    private static void append(List<byte[]> arguments, Object[] words) {
        for (Object word : words) {
            if (word instanceof List<?> list) {
                append(arguments, list.toArray());
            } else {
                arguments.add(word instanceof byte[] bytes ? bytes : Items.utf8(word.toString()));
            }
        }
    }

    Command onceOnly() {
        return new Command(name, key, arguments, true);
    }

    /** The exception for an error reply. */
    RefusedException refused(String error) {
        if (error.startsWith("NOFILTER")) {
            return new MissingFilterException("there is no filter named " + Items.shown(key));
        }
        boolean isUnknown = error.startsWith("ERR unknown command");
        return new RefusedException(isUnknown ? "the server lacks the ironbloom module, 0.4 or later" : error);
    }

    /** The exception for a command that got no reply. */
    UnreachableException unanswered(boolean mayHaveRun, Throwable cause) {
        String what = name + " on " + Items.shown(key);
        return isOnceOnly && mayHaveRun
                ? new InDoubtException("the reply to " + what + " was lost, so it may or may not have run", cause)
                : new UnreachableException("the server did not answer " + what, cause);
    }
}
