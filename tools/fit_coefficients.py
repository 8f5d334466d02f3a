"""Fit the polynomials of the kernels, and write them to `_numerics/coefficients.py`."""

from pathlib import Path

import mpmath as mp

mp.mp.dps = 80
TARGET = Path(__file__).parents[1] / "src/boundwise/_numerics/coefficients.py"


def chebyshev(function, lower, upper, terms):
    coefficients, error = mp.chebyfit(function, [lower, upper], terms, error=True)
    print(f"{terms} terms: error {mp.nstr(error, 2)}")
    return coefficients


def mills_remainder(a):
    """g in Q(a)/pdf(a) = 1/(a + 1/(a + g))."""
    return 1 / (mp.npdf(a) / mp.ncdf(-a) - a) - a


def deviate_ratio(u):
    """z/h, where h = −log(2·Q(z)) and u = √(h + 1) − 1."""
    h = u * (u + 2)
    return mp.sqrt(2) * mp.erfinv(-mp.expm1(-h)) / h


def peak_square(df):
    """The square of Student's density at zero, over df."""
    return (mp.gamma((df + 1) / 2) / mp.gamma(df / 2) / df) ** 2 / mp.pi


def rational(function, degree, end=mp.inf):
    """P/Q on [0, end] with Q one degree higher, by reweighted least squares in relative error."""
    count = 20 * degree
    tangents = [mp.tan(mp.pi * (i + 0.5) / (2 * count)) for i in range(count)]
    nodes = [1 / (1 / (4 * t**2) + 1 / end) for t in tangents]
    values = [function(a) for a in nodes]
    below = [mp.binomial(degree + 1, j) / 4**j for j in range(degree + 1, -1, -1)]
    for _ in range(6):
        weights = [1 / (g * mp.polyval(below, a)) for a, g in zip(nodes, values, strict=True)]
        rows = [
            [w * a**j for j in range(degree, -1, -1)]
            + [-w * g * a**j for j in range(degree + 1, 0, -1)]
            for a, g, w in zip(nodes, values, weights, strict=True)
        ]
        target = [w * g for g, w in zip(values, weights, strict=True)]
        solution = list(mp.qr_solve(mp.matrix(rows), mp.matrix(target))[0])
        above, below = solution[: degree + 1], [*solution[degree + 1 :], mp.mpf(1)]
    error = max(
        abs(mp.polyval(above, a) / mp.polyval(below, a) / g - 1)
        for a, g in zip(nodes, values, strict=True)
    )
    print(f"rational of degree {degree}: error {mp.nstr(error, 2)}")
    return above, below


def main():
    tiny = mp.mpf(10) ** -40
    above, below = rational(mills_remainder, 10)
    deviate = rational(deviate_ratio, 9, mp.mpf(6))
    peak = rational(peak_square, 8)
    tables = {
        ("EXPM1", "expm1(r)/r for |r| <= log(2)/2"): chebyshev(
            lambda r: mp.expm1(r) / r, -0.3467, 0.3466, 12
        ),
        ("LOG", "log((1 + s)/(1 - s))/s in powers of s**2, for |s| <= 0.1716"): chebyshev(
            lambda u: 2 * mp.atanh(mp.sqrt(u)) / mp.sqrt(u), tiny, 0.02945, 8
        ),
        ("MILLS_ABOVE", "g = ABOVE/BELOW in Q(a)/pdf(a) = 1/(a + 1/(a + g)), for a >= 0"): above,
        ("MILLS_BELOW", "All are positive, so evaluation never cancels"): below,
        (
            "DEVIATE_ABOVE",
            "z/h = ABOVE/BELOW in powers of sqrt(h + 1) - 1 <= 6, if 2 Q(z) = exp(-h)",
        ): deviate[0],
        ("DEVIATE_BELOW", "Its denominator"): deviate[1],
        ("PEAK_ABOVE", "Student's density at zero is sqrt(df * ABOVE/BELOW)"): peak[0],
        ("PEAK_BELOW", "Its denominator"): peak[1],
    }
    text = '"""Written by tools/fit_coefficients.py. Highest power first."""\n'
    for (name, meaning), values in tables.items():
        lines = "".join(f"    {float(value)!r},\n" for value in values)
        text += f"\n# {meaning}.\n{name} = (\n{lines})\n"
    TARGET.write_text(text)


if __name__ == "__main__":
    main()
