package ironbloom;

/** The filter was never created, or has been deleted or evicted. It cannot say which items it had. */
@SuppressWarnings("serial")
public final class MissingFilterException extends RefusedException {
    MissingFilterException(String message) {
        super(message);
    }
}
