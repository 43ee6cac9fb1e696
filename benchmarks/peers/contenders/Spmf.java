import ca.pfv.spmf.algorithms.frequentpatterns.clostream.AlgoCloSteam;
import ca.pfv.spmf.patterns.itemset_array_integers_with_count.Itemset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;

/** Times SPMF's CloStream in a warmed JVM. Arguments: FILE TRANSACTIONS LEAST_COUNT. */
public class Spmf {
    public static void main(String[] arguments) throws Exception {
        int least = Integer.parseInt(arguments[2]);
        List<int[]> baskets = Files.lines(Path.of(arguments[0]))
            .limit(Integer.parseInt(arguments[1]))
            .map(line -> Arrays.stream(line.split(" ")).mapToInt(Integer::parseInt).toArray())
            .toList();
        learn(baskets.subList(0, baskets.size() / 4));
        long start = System.nanoTime();
        AlgoCloSteam model = learn(baskets);
        double seconds = (System.nanoTime() - start) / 1e9;
        String itemsets = model.getClosedItemsets().stream()
            .filter(found -> found.size() > 0 && found.support >= least)
            .map(found -> "[" + Arrays.toString(found.itemset) + ", " + found.support + "]")
            .collect(Collectors.joining(", "));
        System.out.println("{\"seconds\": " + seconds + ", \"records\": " + baskets.size()
            + ", \"itemsets\": [" + itemsets + "]}");
    }

    static AlgoCloSteam learn(List<int[]> baskets) {
        AlgoCloSteam model = new AlgoCloSteam();
        for (int[] basket : baskets) {
            model.processNewTransaction(new Itemset(basket));
        }
        return model;
    }
}
