"""Laws that are not NIST's, at random parameters and units: how often the search reaches the best fit.

python benchmarks/fitting/curves_laws.py [practice|reserved] [--fits 200] [--seed 0] [--opaque]

The best fit is the one that SciPy reaches from the true parameters, or a better one. Each law has its range of
x and, for each parameter, its range and its powers of the units of x and of y.
"""

import argparse
import time
import warnings

import numpy as np
from scipy import special
from scipy.optimize import least_squares

import ridgewalk as rw

PURE, X, RATE, Y = (0, 0), (1, 0), (-1, 0), (0, 1)
SIZE, OFFSET, PHASE = (1, 5, *Y), (-2, 2, *Y), (-3, 3, *PURE)


def peak(k, low, high):
    return {f"a{k}": SIZE, f"m{k}": (low, high, *X), f"s{k}": (0.15, 0.7, *X)}


# fmt: off
PRACTICE = {
    "a*exp(-k*x)*cos(w*x+p)+c": (0, 10, dict(a=SIZE, k=(.05, .6, *RATE), w=(1, 9, *RATE), p=PHASE, c=OFFSET)),
    "a*sin(2*pi*x/T+p)+b*x+c": (0, 10, dict(a=SIZE, T=(.6, 8, *X), p=PHASE, b=(-2, 2, -1, 1), c=OFFSET)),
    "a*sin(w*x+p)+b*sin(v*x+q)":
        (0, 10, dict(a=SIZE, w=(1, 4, *RATE), p=PHASE, b=SIZE, v=(5, 10, *RATE), q=PHASE)),
    "a*exp(-(x/t)**b)+c": (0, 10, dict(a=SIZE, t=(.5, 4, *X), b=(.4, 3, *PURE), c=OFFSET)),
    "a*exp(-b*exp(-k*x))": (0, 10, dict(a=SIZE, b=(2, 30, *PURE), k=(.4, 2, *RATE))),
    "c+a*x**n/(K**n+x**n)": (0, 10, dict(c=OFFSET, a=SIZE, n=(.7, 5, *PURE), K=(.5, 6, *X))),
    "d+(a-d)/(1+(x/c)**b)**g":
        (.01, 100, dict(d=(4, 8, *Y), a=OFFSET, c=(.2, 5, *X), b=(.8, 3, *PURE), g=(.4, 2.5, *PURE))),
    "D*ka/(ka-ke)*(exp(-ke*x)-exp(-ka*x))": (0, 10, dict(D=SIZE, ka=(1, 5, *RATE), ke=(.1, .6, *RATE))),
    "V*x/(K+x+x**2/Ki)": (0, 10, dict(V=SIZE, K=(.3, 3, *X), Ki=(1, 10, *X))),
    "a1/(1+((x-m1)/s1)**2)+a2/(1+((x-m2)/s2)**2)+c": (0, 10, peak(1, 2, 4.5) | peak(2, 5.5, 8) | {"c": OFFSET}),
    "a1*exp(-((x-m1)/s1)**2)+a2*exp(-((x-m2)/s2)**2)+a3*exp(-((x-m3)/s3)**2)":
        (0, 10, peak(1, 1, 3) | peak(2, 4, 6) | peak(3, 7, 9)),
    "a*(q+(x-m)/g)**2/(1+((x-m)/g)**2)+c":
        (400, 410, dict(a=SIZE, q=(-3, 3, *PURE), m=(403, 407, *X), g=(.2, 1, *X), c=OFFSET)),
    "a*erf((x-m)/s)+b*x+c": (0, 10, dict(a=SIZE, m=(2, 8, *X), s=(.2, 2, *X), b=(-.3, .3, -1, 1), c=OFFSET)),
    "a/x**5/(exp(b/x)-1)": (.3, 5, dict(a=(1, 5, 5, 1), b=(2, 10, *X))),
    "K/(1+(K-N)/N*exp(-r*x))": (0, 10, dict(K=(5, 20, *Y), N=(.05, 1, *Y), r=(.6, 2, *RATE))),
    "a+b*x+c*max(x-x0,0)": (0, 10, dict(a=OFFSET, b=(-1, 1, -1, 1), c=(1, 3, -1, 1), x0=(2, 8, *X))),
    "a*exp(-b/(x-T))": (300, 400, dict(a=SIZE, b=(-600, -200, *X), T=(150, 240, *X))),
    "a/x*exp(-(log(x)-log(m))**2/(2*s**2))": (.1, 20, dict(a=(1, 5, 1, 1), m=(1, 6, *X), s=(.2, .9, *PURE))),
    "a*exp(-z*w*x)*cos(w*sqrt(1-z**2)*x+p)": (0, 10, dict(a=SIZE, z=(.02, .3, *PURE), w=(2, 8, *RATE), p=PHASE)),
    "a/sqrt((w**2-x**2)**2+(g*x)**2)": (0, 10, dict(a=(1, 5, 2, 1), w=(2, 8, *X), g=(.2, 2, *X))),
}
RESERVED = {
    "a*(1-exp(-k*(x-x0)))**3": (1, 12, dict(a=SIZE, k=(.15, .8, *RATE), x0=(-1, .8, *X))),
    "D*((1-exp(-a*(x-r)))**2-1)+c": (.7, 5, dict(D=SIZE, a=(1, 2.5, *RATE), r=(1, 1.6, *X), c=OFFSET)),
    "4*e*((s/x)**12-(s/x)**6)": (.95, 3, dict(e=SIZE, s=(.9, 1.1, *X))),
    "a*(sin(w*(x-m))/(w*(x-m)))**2+c": (0, 10, dict(a=SIZE, w=(1, 4, *RATE), m=(3, 7, *X), c=OFFSET)),
    "a*cos(w*x)**2*exp(-(x/t)**2)+c": (0, 10, dict(a=SIZE, w=(.5, 4, *RATE), t=(3, 10, *X), c=OFFSET)),
    "a*sin(w*x+r*x**2+p)": (0, 10, dict(a=SIZE, w=(.5, 3, *RATE), r=(.03, .2, -2, 0), p=PHASE)),
    "a/(1+exp(-(x-m)/s))-b/(1+exp(-(x-n)/t))+c": (0, 10, dict(
        a=SIZE, m=(2, 4, *X), s=(.15, .6, *X), b=SIZE, n=(6, 8, *X), t=(.15, .6, *X), c=OFFSET)),
    "a*(e/(1+((x-m)/s)**2)+(1-e)*exp(-log(2)*((x-m)/s)**2))+b*x+c": (20, 30, dict(
        a=SIZE, e=(.1, .9, *PURE), m=(22, 28, *X), s=(.2, 1, *X), b=(-.1, .1, -1, 1), c=OFFSET)),
    "a/2*exp(l/2*(2*m+l*s**2-2*x))*erfc((m+l*s**2-x)/(sqrt(2)*s))":
        (0, 10, dict(a=SIZE, l=(.4, 2, *RATE), m=(2, 5, *X), s=(.2, .7, *X))),
    "c+(a-c)*(1+(l*x)**b)**((n-1)/b)":
        (.01, 1000, dict(c=(.01, .1, *Y), a=SIZE, l=(.2, 5, *RATE), b=(1, 3, *PURE), n=(.2, .7, *PURE))),
    "a*K*x/(1+K*x)+b*L*x/(1+L*x)": (.01, 100, dict(a=SIZE, K=(3, 20, *RATE), b=SIZE, L=(.03, .3, *RATE))),
    "a*(x/t)**n*exp(-x/t)+c": (0, 10, dict(a=SIZE, t=(.4, 1.5, *X), n=(1, 4, *PURE), c=OFFSET)),
    "a*exp(-exp(m*2.718281828/a*(l-x)+1))": (0, 10, dict(a=SIZE, m=(1, 3, -1, 1), l=(1, 4, *X))),
    "a*((P+x+K)-sqrt((P+x+K)**2-4*P*x))/(2*P)": (0, 10, dict(a=SIZE, P=(1, 5, *X), K=(.1, 1, *X))),
    "a*(1-x/T)**b": (0, 10, dict(a=SIZE, T=(10.2, 13, *X), b=(.2, .6, *PURE))),
    "a*tanh(k*(x-m))+b*exp(-x/t)": (0, 10, dict(a=SIZE, k=(.5, 3, *RATE), m=(4, 8, *X), b=SIZE, t=(.4, 2, *X))),
    "a/(1+x/t)/sqrt(1+x/(s**2*t))*(1+f*exp(-x/u))": (.001, 100, dict(
        a=SIZE, t=(.3, 3, *X), s=(2, 6, *PURE), f=(.2, .6, *PURE), u=(.005, .03, *X))),
    "a*(1+m*cos(v*x))*sin(w*x+p)":
        (0, 10, dict(a=SIZE, m=(.3, .9, *PURE), v=(.6, 2, *RATE), w=(5, 10, *RATE), p=PHASE)),
    "a*x/(1-x/s)/(1+(C-1)*x/s)": (0, 10, dict(a=(1, 5, -1, 1), s=(11, 16, *X), C=(10, 100, *PURE))),
    "a*abs(x-m)**b+c": (0, 10, dict(a=SIZE, m=(2, 8, *X), b=(1.2, 3, *PURE), c=OFFSET)),
}
# fmt: on
SCOPE = vars(np) | {"erf": special.erf, "erfc": special.erfc, "max": np.maximum}


def one_fit(formula, law, rng, opaque):
    """Return whether the best fit was reached, and the time."""
    low, high, ranges = law
    x_unit, y_unit = 10 ** rng.uniform(-6, 6, 2)
    count = int(rng.choice([50, 100, 200, 1000]))
    u = np.linspace(0, 1, count) if rng.random() < 0.5 else np.sort(rng.random(count))
    x = x_unit * (low * (high / low) ** u if high >= 200 * low > 0 else low + (high - low) * u)
    unit = np.array([x_unit**p * y_unit**q for _, _, p, q in ranges.values()])
    true = np.array([rng.uniform(*ends[:2]) for ends in ranges.values()])
    f = eval(f"lambda x, {', '.join(ranges)}: (lambda x: {formula})(x.astype(float))", SCOPE)
    clean = f(x, *true * unit)
    noise = clean.std() * 10 ** rng.uniform(-2.5, -0.8)
    y = clean + rng.normal(0, noise, count)
    best = 2 * least_squares(lambda p: (f(x, *p * unit) - y) / noise, true).cost
    began = time.process_time()
    model = rw.CurveRegressor(f if opaque else formula).fit(x[:, None], y)
    spent = time.process_time() - began
    return np.sum(((model.predict(x[:, None]) - y) / noise) ** 2) <= best * (1 + 1e-6), spent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["practice", "reserved"])
    parser.add_argument("--fits", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--opaque", action="store_true", help="as Python functions that cannot be traced")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    laws, results = PRACTICE if arguments.suite == "practice" else RESERVED, []
    for number, (formula, law) in enumerate(laws.items()):
        rngs = [
            np.random.default_rng([arguments.seed, number, k]) for k in range(arguments.fits // len(laws))
        ]
        results += (own := [one_fit(formula, law, rng, arguments.opaque) for rng in rngs])
        missed = [k for k, (reached, _) in enumerate(own) if not reached]
        print(
            f"{np.mean(own, axis=0)[1]:6.2f} s  {formula}" + f"  missed {missed}" * bool(missed), flush=True
        )
    reached, seconds = np.array(results).T
    print(
        f"{reached.sum():.0f} of {len(reached)}; median {np.median(seconds):.2f} s, worst {seconds.max():.2f} s"
    )
