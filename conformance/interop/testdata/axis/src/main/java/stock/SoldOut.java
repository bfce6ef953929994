package stock;

/** A checked exception, which Axis declares as a fault in the WSDL. */
public class SoldOut extends Exception {
    private String item;

    public SoldOut() {}

    public SoldOut(String item) {
        this.item = item;
    }

    public String getItem() {
        return item;
    }

    public void setItem(String item) {
        this.item = item;
    }
}
