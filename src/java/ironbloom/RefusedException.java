package ironbloom;

/** The server refused a call, for example because it is out of memory, or because the filter is of another kind. */
@SuppressWarnings("serial")
public class RefusedException extends FilterException {
    RefusedException(String message) {
        super(message, null);
    }
}
