import stock.Line;
import stock.SoldOut;
import stock.Stock;
import stock.StockServiceLocator;

/** Calls the rpc/encoded service with the stubs that Axis 1.4 generates, and prints what comes back. */
public class AxisBuyer {
    public static void main(String[] args) throws Exception {
        Stock stock = new StockServiceLocator().getStock();
        for (Line line : stock.reserve("茶", 2)) {
            System.out.println(line.getQuantity() + " x " + line.getItem());
        }
        System.out.println(stock.count("茶"));
        System.out.println(stock.count("茶", 3));
        try {
            stock.reserve("茶", 200);
        } catch (SoldOut e) {
            System.out.println("sold out: " + e.getItem());
        }
    }
}
