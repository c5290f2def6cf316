"""Laws that are not NIST's, at random parameters and units: how often the search reaches the best fit.

python benchmarks/fitting/curves_laws.py first|second|...|seventh [--fits 200] [--seed 0] [--opaque]

The best fit is the one that SciPy reaches from the true parameters, or a better one. Each law has its range of
x and, for each parameter, its range and its powers of the units of x and of y.
"""

# Each law reads best on one line, with its parameters as keywords.
# ruff: noqa: C408, E501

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
FIRST = {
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
SECOND = {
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
THIRD = {
    "r+(s-r)/(1+(a*x)**n)**(1-1/n)":
        (.01, 1000, dict(r=(.2, 1, *Y), s=(3, 5, *Y), a=(.1, 3, *RATE), n=(1.3, 3, *PURE))),
    "E+9*V*B/16*(((V/x)**(2/3)-1)**3*P+((V/x)**(2/3)-1)**2*(6-4*(V/x)**(2/3)))":
        (14, 22, dict(E=(-60, -3, *Y), V=(16, 20, *X), B=(.3, 1.5, -1, 1), P=(3, 6, *PURE))),
    "a*(1/tanh(x/h)-h/x)+b*x": (.1, 10, dict(a=SIZE, h=(.3, 2, *X), b=(-.1, .1, -1, 1))),
    "a*sqrt(1+B*x**2/(x**2-C)+D*x**2/(x**2-F))":
        (.3, 2.5, dict(a=SIZE, B=(.8, 1.5, *PURE), C=(.01, .05, 2, 0), D=(.5, 1, *PURE), F=(10, 30, 2, 0))),
    "M*(p+q)**2/p*exp(-(p+q)*x)/(1+q/p*exp(-(p+q)*x))**2":
        (0, 20, dict(M=(1, 5, 1, 1), p=(.005, .05, *RATE), q=(.3, .8, *RATE))),
    "a+b*(1-exp(-x/t))/(x/t)+c*((1-exp(-x/t))/(x/t)-exp(-x/t))":
        (.1, 30, dict(a=SIZE, b=(-3, -1, *Y), c=(2, 6, *Y), t=(.7, 4, *X))),
    "j*(exp(a*(x-e))-exp(-b*(x-e)))": (-1, 1, dict(j=SIZE, a=(2, 5, *RATE), e=(-.3, .3, *X), b=(2, 5, *RATE))),
    "a*(1+((x-m)/s)**2)**(-b)+c":
        (6550, 6570, dict(a=SIZE, m=(6555, 6565, *X), s=(.5, 2, *X), b=(1, 4, *PURE), c=OFFSET)),
    "a*(x-m)/(1+((x-m)/s)**2)**2+c": (330, 340, dict(a=(1, 5, -1, 1), m=(333, 337, *X), s=(.2, 1, *X), c=OFFSET)),
    "c+a*(1-exp(-max(x-d,0)/t))": (0, 10, dict(c=OFFSET, a=SIZE, d=(1, 5, *X), t=(.4, 3, *X))),
    "(a+b*x+(c+d*x)*exp(h*(1/T-1/x)))/(1+exp(h*(1/T-1/x)))": (290, 370, dict(
        a=OFFSET, b=(-.01, .01, -1, 1), c=(6, 12, *Y), d=(-.01, .01, -1, 1), h=(2e4, 6e4, *X), T=(315, 345, *X))),
    "a*10**(-B/(C+x))": (0, 100, dict(a=SIZE, B=(1000, 1800, *X), C=(200, 250, *X))),
    "a*x*(x-L)*sqrt(max(H-x,0))": (10, 45, dict(a=(1, 5, -2.5, 1), L=(3, 9, *X), H=(36, 43, *X))),
    "a*exp(-x/t)*cos(w*x+p)+b*exp(-x/u)*cos(v*x+q)": (0, 10, dict(
        a=SIZE, t=(2, 8, *X), w=(2, 4, *RATE), p=PHASE, b=SIZE, u=(2, 8, *X), v=(5, 9, *RATE), q=PHASE)),
    "a/(1+F*sin(pi*(x-m)/T)**2)+c": (0, 10, dict(a=SIZE, F=(3, 30, *PURE), m=(0, 2, *X), T=(1.5, 4, *X), c=OFFSET)),
    "c+(d-c+f*x)/(1+exp(b*(log(x)-log(e))))":
        (.01, 100, dict(c=(0, 1, *Y), d=(3, 5, *Y), f=(1, 4, -1, 1), b=(1.5, 3, *PURE), e=(.5, 3, *X))),
    "a*(x/k)**p*(1+(x/k)**s)**((q-p)/s)":
        (.01, 100, dict(a=SIZE, k=(.3, 3, *X), p=(.3, 1.5, *PURE), s=(1, 4, *PURE), q=(-1.5, -.3, *PURE))),
    "a*exp(-((x-m)/s)**2/2)*(1+erf(g*(x-m)/s))+b*exp(-k*x)": (0, 10, dict(
        a=SIZE, m=(3, 6, *X), s=(.5, 1.5, *X), g=(1, 4, *PURE), b=SIZE, k=(.2, 1, *RATE))),
    "a*(T/x)**2*exp(T/x)/(exp(T/x)-1)**2+g*x": (10, 300, dict(a=SIZE, T=(80, 400, *X), g=(0, .003, -1, 1))),
    "a*arctan(2*z*w*x/(w**2-x**2))+c": (0, 10, dict(a=SIZE, z=(.05, .5, *PURE), w=(3, 7, *X), c=OFFSET)),
}
FOURTH = {
    "a*(x>m)+b*x+c": (0, 10, dict(a=SIZE, m=(2, 8, *X), b=(-.3, .3, -1, 1), c=OFFSET)),
    "c+a*(x>m)*exp(-(x-m)/t)": (0, 10, dict(c=OFFSET, a=SIZE, m=(1, 5, *X), t=(.5, 3, *X))),
    "a*(1-exp(-k*min(x,T)))*exp(-d*max(x-T,0))":
        (0, 10, dict(a=SIZE, k=(.4, 2, *RATE), T=(3, 6, *X), d=(.1, 1, *RATE))),
    "c+a/(x-T)**g": (300, 400, dict(c=(0, .1, *Y), a=SIZE, T=(270, 297, *X), g=(.8, 1.4, *PURE))),
    "a*exp(-x/t)+b*exp(-x/u)+d*exp(-x/v)+c":
        (.01, 100, dict(a=SIZE, t=(.03, .1, *X), b=SIZE, u=(.5, 2, *X), d=SIZE, v=(10, 30, *X), c=OFFSET)),
    "a*x**b*exp(-(x/t)**g)": (.1, 10, dict(a=SIZE, b=(.5, 2, *PURE), t=(2, 5, *X), g=(1, 3, *PURE))),
    "K/(1+q*exp(-r*v*x))**(1/v)":
        (0, 10, dict(K=SIZE, q=(5, 100, *PURE), r=(.8, 2, *RATE), v=(.5, 2, *PURE))),
    "a*log(1+exp((x-m)/s))+c": (0, 10, dict(a=SIZE, m=(3, 7, *X), s=(.3, 1.5, *X), c=OFFSET)),
    "a*W**2/(W**2+(x-m)**2)*sin(t*sqrt(W**2+(x-m)**2))**2":
        (0, 10, dict(a=SIZE, W=(.5, 1.5, *X), m=(3, 7, *X), t=(1, 3, *RATE))),
    "a*(sin(q*x)-q*x*cos(q*x))**2/(q*x)**6+c": (.1, 10, dict(a=SIZE, q=(.5, 2, *RATE), c=(0, .1, *Y))),
    "a*exp(k*cos(2*pi*(x-m)/T))+c": (0, 10, dict(a=SIZE, k=(.5, 3, *PURE), m=(0, 2, *X), T=(2, 5, *X), c=OFFSET)),
    "(a+b*x+c*x**2)/(1+d*x+e*x**2)":
        (0, 10, dict(a=SIZE, b=(-2, 2, -1, 1), c=(.1, 1, -2, 1), d=(-.35, -.2, *RATE), e=(.04, .07, -2, 0))),
    "a*x*exp(-E/x)/(1+exp(H*(1/T-1/x)))":
        (275, 320, dict(a=(1, 5, -1, 1), E=(4e3, 9e3, *X), H=(2e4, 6e4, *X), T=(300, 312, *X))),
    "c+a/(1+10**(n*(p-x)))+b/(1+10**(m*(q-x)))": (2, 12, dict(
        c=OFFSET, a=SIZE, n=(.7, 1.5, *RATE), p=(4, 6, *X), b=SIZE, m=(.7, 1.5, *RATE), q=(8, 10, *X))),
    "a*(erf((x-m)/s)-erf((x-n)/s))+c": (0, 10, dict(a=SIZE, m=(1, 4, *X), s=(.1, .6, *X), n=(5, 9, *X), c=OFFSET)),
    "a*sqrt(1-((x-m)/r)**2)+c": (0, 10, dict(a=SIZE, m=(4, 6, *X), r=(6.2, 9, *X), c=OFFSET)),
    "a+b*cosh((x-m)/s)": (0, 10, dict(a=OFFSET, b=SIZE, m=(3, 7, *X), s=(1.5, 5, *X))),
    "a/cosh((x-m)/s)**2*cos(w*(x-m))+c":
        (0, 10, dict(a=SIZE, m=(3, 7, *X), s=(.7, 2, *X), w=(3, 8, *RATE), c=OFFSET)),
    "a*x/(K+x)/(1+(x/J)**n)+c":
        (.01, 100, dict(a=SIZE, K=(.05, .5, *X), J=(3, 20, *X), n=(1, 3, *PURE), c=OFFSET)),
    "a*(1-d/(1+((x-m+h)/s)**2)-d/(1+((x-m-h)/s)**2))": (2800, 2940, dict(
        a=SIZE, d=(.02, .2, *PURE), m=(2855, 2885, *X), h=(8, 35, *X), s=(2, 7, *X))),
}
FIFTH = {
    "a*(1-exp(-(x/t)**b))+c*x": (.01, 10, dict(a=SIZE, t=(1, 5, *X), b=(1.5, 4, *PURE), c=(-.1, .1, -1, 1))),
    "E-a*x**2/(x+b)": (5, 400, dict(E=SIZE, a=(3e-4, 1e-3, -1, 1), b=(100, 600, *X))),
    "j*(exp(x/v)-1)+x/R": (-1, 1, dict(j=(1e-4, 1e-2, *Y), v=(.08, .2, *X), R=(.2, 2, 1, -1))),
    "c+a*(1+(x*t)**(1-h)*sin(pi*h/2))/(1+2*(x*t)**(1-h)*sin(pi*h/2)+(x*t)**(2-2*h))":
        (.01, 100, dict(c=SIZE, a=SIZE, t=(.2, 5, *RATE), h=(.05, .4, *PURE))),
    "a*(1/sqrt(1+(x/r)**2)-1/sqrt(1+(t/r)**2))**2": (0, 10, dict(a=SIZE, r=(.5, 2, *X), t=(10, 20, *X))),
    "a*exp(-((x-m)/s+exp(-(x-m)/s))/2)+c": (50, 70, dict(a=SIZE, m=(54, 62, *X), s=(.4, 1.5, *X), c=OFFSET)),
    "a*cos(w*x+p)*exp(-(x/t)**n)+c":
        (0, 10, dict(a=SIZE, w=(2, 8, *RATE), p=PHASE, t=(3, 7, *X), n=(1, 3, *PURE), c=OFFSET)),
    "a*(x/K)**n/(1+(x/K)**n)+b*x+c":
        (0, 10, dict(a=SIZE, K=(1, 5, *X), n=(1.5, 5, *PURE), b=(0, .2, -1, 1), c=OFFSET)),
    "A*exp(-a*x)+B*exp(-b*x)-(A+B)*exp(-k*x)":
        (.05, 24, dict(A=SIZE, a=(.6, 1.2, *RATE), B=SIZE, b=(.05, .15, *RATE), k=(3, 8, *RATE))),
    "a+b*log(x)+c*x**n": (.1, 10, dict(a=OFFSET, b=SIZE, c=(.05, .3, *Y), n=(1.5, 2.5, *PURE))),
    "a*exp(-k*x)+b*exp(-((x-m)/s)**2)+c/(1+exp((x-n)/t))": (0, 10, dict(
        a=SIZE, k=(.8, 2, *RATE), b=SIZE, m=(3, 5, *X), s=(.2, .7, *X), c=SIZE, n=(7, 9, *X), t=(.1, .4, *X))),
    "a*sqrt((x-m)**2+g**2)+b*x+c":
        (100, 110, dict(a=(1, 5, -1, 1), m=(103, 107, *X), g=(.3, 2, *X), b=(-1, 1, -1, 1), c=OFFSET)),
    "a*x**2/(1+(x/K)**2)**n": (0, 10, dict(a=(1, 5, -2, 1), K=(1, 4, *X), n=(1.3, 3, *PURE))),
    "a*(sin(b*(x-m))/(b*(x-m)))**2*cos(d*(x-m))**2":
        (0, 10, dict(a=SIZE, b=(.5, 1.2, *RATE), m=(4, 6, *X), d=(2, 5, *RATE))),
    "a*tanh(b*sqrt(max(T/x-1,0)))": (.5, 10, dict(a=SIZE, b=(1.2, 2.2, *PURE), T=(6, 9, *X))),
    "P*(1-exp(-a*x/P))*exp(-b*x/P)": (0, 10, dict(P=SIZE, a=(1, 6, -1, 1), b=(.05, .4, -1, 1))),
    "a*(x/L)**p*(1-x/L)**q": (.1, 10, dict(a=SIZE, L=(10.2, 14, *X), p=(.5, 3, *PURE), q=(.5, 3, *PURE))),
    "c+a*exp(-t/x)/x**n+b*x": (.1, 10, dict(c=OFFSET, a=SIZE, t=(.5, 3, *X), n=(1, 2.5, *PURE), b=(0, .03, -1, 1))),
    "(c+a*x)*(1+b*sin(2*pi*x/T+p))": (1950, 1962, dict(
        c=(-1940, -1900, *Y), a=(.999, 1.001, -1, 1), b=(.1, .4, *PURE), T=(.8, 3, *X), p=PHASE)),
    "a*log((1+exp(k*(x-m)))/(1+exp(k*(x-n))))+c":
        (0, 10, dict(a=SIZE, k=(1.5, 4, *RATE), m=(2, 4, *X), n=(6, 8, *X), c=OFFSET)),
}
SIXTH = {
    "a*exp(-((x-m)/s)**2)+b/(1+((x-n)/t)**2)+c*x+d": (1000, 1100, dict(
        a=SIZE, m=(1015, 1045, *X), s=(2, 8, *X), b=SIZE, n=(1050, 1085, *X), t=(2, 8, *X), c=(-.02, .02, -1, 1), d=OFFSET)),
    "c+a*(1-exp(-z*w*x)*(cos(w*sqrt(1-z**2)*x)+z/sqrt(1-z**2)*sin(w*sqrt(1-z**2)*x)))":
        (0, 10, dict(c=OFFSET, a=SIZE, z=(.05, .6, *PURE), w=(1, 6, *RATE))),
    "a*(1-(t*exp(-x/t)-u*exp(-x/u))/(t-u))": (0, 10, dict(a=SIZE, t=(1.5, 4, *X), u=(.3, 1, *X))),
    "y0+a/(1+exp(-k*(x-m)))*exp(-d*x)":
        (0, 48, dict(y0=OFFSET, a=SIZE, k=(.3, 1.5, *RATE), m=(8, 20, *X), d=(.01, .06, *RATE))),
    "s+(b-s)*log(1+exp(-k*(x-l)))/log(1+exp(k*l))": (0, 10, dict(s=OFFSET, b=(4, 8, *Y), k=(1, 4, *RATE), l=(3, 7, *X))),
    "a*x/(1+(b*x)**t)**(1/t)": (.01, 100, dict(a=(1, 5, -1, 1), b=(.2, 3, *RATE), t=(.4, 1.5, *PURE))),
    "t+k*x**n+a*exp(-x/g)": (.01, 100, dict(t=SIZE, k=(.2, 1, *Y), n=(.3, .8, *PURE), a=SIZE, g=(.05, .5, *X))),
    "a*cos(w*x)*cos(v*x+p)*exp(-x/t)+c": (0, 10, dict(
        a=SIZE, w=(.3, 1.2, *RATE), v=(5, 12, *RATE), p=PHASE, t=(4, 15, *X), c=OFFSET)),
    "c+a*sin(w*x+p)+b*sin(2*w*x+q)+d*sin(3*w*x+r)": (0, 10, dict(
        c=OFFSET, a=SIZE, w=(1, 4, *RATE), p=PHASE, b=SIZE, q=PHASE, d=SIZE, r=PHASE)),
    "a*abs(sin(w*x+p))+c": (0, 10, dict(a=SIZE, w=(.5, 3, *RATE), p=(0, 3, *PURE), c=OFFSET)),
    "a*x*exp(-b*x)/(1+c*x**2)+d": (0, 10, dict(a=(1, 5, -1, 1), b=(.05, .3, *RATE), c=(.2, 2, -2, 0), d=OFFSET)),
    "A+B*(T-x)**m*(1+C*cos(w*log(T-x)+p))": (0, 10, dict(
        A=SIZE, B=(-3, -1, *Y), T=(10.2, 11, *X), m=(.3, .8, *PURE), C=(.05, .2, *PURE), w=(5, 10, *PURE), p=PHASE)),
    "a*((x-m)**2+h**2)/((x-n)**2+g**2)": (0, 10, dict(a=SIZE, m=(2, 4, *X), h=(.2, 1, *X), n=(5, 8, *X), g=(.3, 1, *X))),
    "c+a*(u**2+((x-m)/t)**2+2)/sqrt((u**2+((x-m)/t)**2)*(u**2+((x-m)/t)**2+4))":
        (5000, 5100, dict(c=OFFSET, a=SIZE, u=(.1, .8, *PURE), m=(5030, 5070, *X), t=(8, 25, *X))),
    "a*exp(-(x-m)/t)/(1+exp(-(x-m)/r))+c":
        (0, 100, dict(a=SIZE, m=(15, 40, *X), t=(10, 30, *X), r=(1, 4, *X), c=OFFSET)),
    "a*min(x,m)+b*max(min(x,n)-m,0)+d*max(x-n,0)+c": (0, 10, dict(
        a=(1, 3, -1, 1), m=(2, 4, *X), b=(-.5, .3, -1, 1), n=(6, 8, *X), d=(-3, -1, -1, 1), c=OFFSET)),
    "a*exp(-E/x)+b*exp(-F/x)": (250, 700, dict(a=(1, 5, *Y), E=(300, 800, *X), b=(1e3, 1e4, *Y), F=(4500, 6000, *X))),
    "a*(x/c)**k/(1+(x/c)**k)**(d+1)/x": (.05, 10, dict(a=(1, 5, 1, 1), c=(1, 4, *X), k=(2, 5, *PURE), d=(.5, 3, *PURE))),
    "a*exp(-((x-m)/s)**2)*cos(w*x+p)+c":
        (0, 10, dict(a=SIZE, m=(3, 7, *X), s=(.7, 2, *X), w=(4, 12, *RATE), p=PHASE, c=OFFSET)),
    "a/(1+(K/x)**n)+b/(1+(L/x)**m)+c": (.001, 1000, dict(
        a=SIZE, K=(.01, .1, *X), n=(.8, 2, *PURE), b=(-4, -1, *Y), L=(5, 50, *X), m=(.8, 2, *PURE), c=OFFSET)),
}
SEVENTH = {
    # Hodgkin-Huxley sodium current
    "g*(1-exp(-x/t))**3*exp(-x/h)": (0, 10, dict(g=SIZE, t=(.1, .6, *X), h=(1, 5, *X))),
    # Goldman-Hodgkin-Katz flux
    "P*x*(1-r*exp(-x/v))/(1-exp(-x/v))": (-100.3, 80, dict(P=(1, 5, -1, 1), r=(2, 20, *PURE), v=(12, 40, *X))),
    # Worm-like chain
    "f*(1/(4*(1-x/L)**2)-1/4+x/L)": (0, 10, dict(f=SIZE, L=(10.5, 14, *X))),
    # Monod-Wyman-Changeux
    "a*(x/K)*(1+x/K)**3/(L+(1+x/K)**4)": (0, 10, dict(a=SIZE, K=(.3, 1.5, *X), L=(30, 2000, *PURE))),
    # NFW rotation curve
    "v*sqrt((log(1+x/r)-x/(r+x))/(x/r))": (.1, 10, dict(v=SIZE, r=(.5, 3, *X))),
    # Schechter in magnitudes
    "p*10**(0.4*(M-x)*(a+1)/u)*exp(-10**(0.4*(M-x)/u))":
        (-24, -16, dict(p=SIZE, M=(-22, -20, *X), a=(-1.3, -.6, *PURE), u=(.9, 1.1, *X))),
    # Baranyi growth
    "y0+a*(m*x+log(exp(-m*x)+exp(-h)-exp(-m*x-h)))-a*log(1+(exp(m*x+log(exp(-m*x)+exp(-h)-exp(-m*x-h)))-1)/exp(d))":
        (0, 30, dict(y0=SIZE, a=(.4, .5, *Y), m=(.6, 1.2, *RATE), h=(2, 6, *PURE), d=(8, 12, *PURE))),
    # Mortality by age, with an accident hump
    "a*exp(-b*x)+c*exp(-e*log(x/F)**2)+g*exp(h*x)":
        (.5, 60, dict(a=SIZE, b=(.3, 1, *RATE), c=(.5, 2, *Y), e=(5, 15, *PURE), F=(18, 25, *X), g=(.02, .06, *Y), h=(.06, .09, *RATE))),
    # Brillouin function
    "M*((2*J+1)/(2*J)/tanh((2*J+1)/(2*J)*x/B)-1/(2*J)/tanh(x/B/(2*J)))":
        (.05, 10, dict(M=SIZE, J=(.5, 3.5, *PURE), B=(.5, 2, *X))),
    # Nonrectangular hyperbola of photosynthesis
    "(q*x+A-sqrt((q*x+A)**2-4*t*q*x*A))/(2*t)-R":
        (0, 2000, dict(q=(.03, .08, -1, 1), A=(10, 30, *Y), t=(.4, .95, *PURE), R=(.5, 2, *Y))),
    # Pacejka magic formula
    "D*sin(C*arctan(B*x-E*(B*x-arctan(B*x))))":
        (-1, 1, dict(D=SIZE, C=(1.3, 1.9, *PURE), B=(6, 14, *RATE), E=(-1, .9, *PURE))),
    # Ogata-Banks breakthrough
    "c/2*(erfc((1-x/t)/sqrt(4*x/t/P))+exp(P)*erfc((1+x/t)/sqrt(4*x/t/P)))":
        (.1, 10, dict(c=SIZE, t=(2, 5, *X), P=(3, 40, *PURE))),
    # Kubo-Toyabe
    "a*(1/3+2/3*(1-(s*x)**2)*exp(-(s*x)**2/2))*exp(-l*x)+c":
        (0, 10, dict(a=SIZE, s=(.4, 1.5, *RATE), l=(.02, .2, *RATE), c=OFFSET)),
    # Z-scan
    "a*(1+4*p*((x-m)/z)/((((x-m)/z)**2+9)*(((x-m)/z)**2+1)))":
        (0, 50, dict(a=SIZE, p=(.3, 1.5, *PURE), m=(20, 30, *X), z=(1, 4, *X))),
    # Shubnikov-de Haas oscillations
    "a*(T/x)/sinh(T/x)*exp(-D/x)*cos(2*pi*F/x+p)+c":
        (5, 14, dict(a=SIZE, T=(8, 20, *X), D=(3, 10, *X), F=(20, 60, *X), p=PHASE, c=OFFSET)),
    # Chevron plot
    "a*log(k*exp(-m*x)+u*exp(n*x))":
        (0, 8, dict(a=(.9, 1.1, *Y), k=(50, 500, *PURE), m=(1, 2.5, *RATE), u=(.001, .05, *PURE), n=(.5, 1, *RATE))),
    # Gamma-ray burst pulse
    "a*exp(-t/(x-s)-(x-s)/u)+c": (0, 20, dict(a=SIZE, t=(2, 10, *X), s=(-1, -.1, *X), u=(1, 4, *X), c=OFFSET)),
    # Cardinal temperature model
    "m*(x-H)*(x-L)**2/((O-L)*((O-L)*(x-O)-(O-H)*(O+L-2*x)))":
        (8, 42, dict(m=SIZE, H=(43, 47, *X), L=(2, 7, *X), O=(33, 39, *X))),
    # Preece-Baines growth
    "h-2*(h-g)/(exp(s*(x-T))+exp(r*(x-T)))":
        (2, 20, dict(h=(170, 180, *Y), g=(155, 165, *Y), s=(.09, .13, *RATE), T=(12, 15, *X), r=(.9, 1.4, *RATE))),
    # CPMG dispersion (Luz-Meiboom)
    "R+p*(1-4*x/k*tanh(k/(4*x)))": (25, 1000, dict(R=SIZE, p=(2, 10, *Y), k=(500, 3000, *X))),
    # Thin-film transmission
    "A/(B-C*cos(d/x+e/x**3)+1)":
        (400, 900, dict(A=SIZE, B=(.1, .12, *PURE), C=(.2, .5, *PURE), d=(8e3, 2e4, *X), e=(5e7, 2e8, 3, 0))),
    # Friedel oscillations
    "c+a*cos(k*x+p)/x**n": (1, 10, dict(c=OFFSET, a=SIZE, k=(2, 7, *RATE), p=PHASE, n=(.7, 2, *PURE))),
    # Three-parameter Fermi density
    "r*(1+w*x**2/R**2)/(1+exp((x-R)/a))": (0, 10, dict(r=SIZE, w=(-.2, .4, *PURE), R=(3, 7, *X), a=(.4, .7, *X))),
    # Thermoluminescence glow peak
    "I*exp(1+E/x*(x-T)/T-x**2/T**2*exp(E/x*(x-T)/T)*(1-2*x/E)-2*T/E)":
        (350, 550, dict(I=SIZE, E=(9e3, 2e4, *X), T=(420, 490, *X))),
    # Strain hardening with two saturating terms
    "s+Q*(1-exp(-b*x))+C*tanh(g*x)+H*x":
        (0, 10, dict(s=SIZE, Q=SIZE, b=(.3, .7, *RATE), C=SIZE, g=(3, 8, *RATE), H=(0, .1, -1, 1))),
}
SUITES = {"first": FIRST, "second": SECOND, "third": THIRD, "fourth": FOURTH, "fifth": FIFTH, "sixth": SIXTH, "seventh": SEVENTH}
# fmt: on
SCOPE = vars(np) | {"erf": special.erf, "erfc": special.erfc, "max": np.maximum, "min": np.minimum}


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
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--fits", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--opaque", action="store_true", help="as Python functions that cannot be traced")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    laws, results = SUITES[arguments.suite], []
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
