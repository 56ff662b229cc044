package ironbloom;

/** The client could not get an answer from the server. The cause is the client's own exception. */
@SuppressWarnings("serial")
public class UnreachableException extends FilterException {
    UnreachableException(String message, Throwable cause) {
        super(message, cause);
    }
}
